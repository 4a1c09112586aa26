defaults:
  - reading
  - splitting
  - _self_
  - model: auto
  - experiment: null

model_name: null  # what the report calls the model; by default its name above
out: null  # a folder for the run; by default a new one under runs/
overwrite: false  # replace a run that is already in out=
resume: null  # the folder of an interrupted run, to continue it
budget: 30  # model=auto: the most seconds that each fit may search
bands: null  # model=auto: use only this many wavelengths
recipe: null  # set by experiment=; only `compare` reads it
logger: csv  # networks: csv, tensorboard or none
trainer: {}  # networks: any argument of Lightning's Trainer, such as trainer.max_epochs=20
