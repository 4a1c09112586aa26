run: null  # the folder of a finished run, or a list of them to stand side by side
method: gradcam  # or gradcam++, hirescam, layercam, xgradcam, eigencam, scorecam, ablationcam and others
layer: null  # a timm layer, such as blocks.4 or layer3, for a finer map; by default the last feature map
most: 500  # held-out seeds to explain, taken evenly from the classes
data: null  # where the run's data is now, if it has moved
out: null  # a folder for the report and the maps; by default a new one under runs/
overwrite: false  # replace an explanation that is already in out=
