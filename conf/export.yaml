run: null  # the folder of a finished run
target: mobile  # fixed shapes, one seed a call
precision: full  # or float16, or int8; a form that loses more than a point of held-out accuracy is refused
data: null  # where the run's data is now, if it has moved
out: null  # a folder for the model; by default a new one under runs/
overwrite: false  # replace an export that is already in out=
