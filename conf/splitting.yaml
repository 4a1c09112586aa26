# @package _global_
split: auto  # group, random or kennard_stone; auto holds out whole scans wherever it can
folds: null  # cross-validate in this many folds, instead of one hold-out
test_size: 0.25  # the share of each class's scans or seeds in a hold-out
test: null  # an outside test set, which is never trained on
average: null  # columns that name a seed scanned several times, such as grain or [label,row,column]
seed: 0  # the same seed gives the same result on a CPU
