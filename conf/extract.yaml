defaults:
  - reading
  - _self_

out: null  # a folder for the seed set; by default a new one under runs/. The same command again resumes
overwrite: false  # replace a seed set that is already in out=; unchanged scans are not read again
