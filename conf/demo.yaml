out: null  # a folder for everything that the demo makes; by default a new one under runs/
overwrite: false  # replace a demo that is already in out=
scans: 4  # trays of each of the three varieties
seeds: 42  # on each tray
seed: 0  # of the simulation
trainer: {}  # any argument of Lightning's Trainer, such as trainer.max_epochs=5
