defaults:
  - reading
  - _self_

model: null  # a run's folder, or a model file
declared: null  # the class that the lot is said to be, to estimate its purity
minimum: null  # the least purity that passes, such as 0.96
out: null  # a folder for the results; by default a new one under runs/
overwrite: false  # replace results that are already in out=
