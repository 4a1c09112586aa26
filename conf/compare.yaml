defaults:
  - reading
  - splitting
  - _self_
  - model: null
  - experiment: null

models: null  # such as [lda,svm,pso_bp]; with experiment=, only these of its models
grid: {}  # alternatives for any key of the models: grid.preprocess=[raw,snv,sg+d1] grid.select=[full,spa] grid.k=[1,3]
validation_folds: null  # of 4 within the training seeds, to pick the winner on; by default all for a few quick models, else enough for 250 seeds
germination: null  # a germination sheet, to be turned into germination and vigour indices
germination_counts: null  # new or cumulative: what the sheet's columns of days hold, where that is not plain
out: null  # a folder for the comparison; by default a new one under runs/
overwrite: false  # replace a comparison that is already in out=
resume: null  # the folder of an interrupted comparison; repeating the same command continues it too
budget: 20  # auto: about how many seconds each fit may take
logger: csv  # networks: csv, tensorboard or none
trainer: {}  # networks: any argument of Lightning's Trainer, such as trainer.max_epochs=20
recipe: null  # set by experiment=
config_dir: null  # a folder of your own configs, with model/ or experiment/ in it
