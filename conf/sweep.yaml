# What Hydra's launchers see of `seedcube train -m`: only which of the composed jobs to run.
defaults:
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

number: 0
hydra:
  output_subdir: null
