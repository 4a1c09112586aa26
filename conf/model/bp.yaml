defaults:
  - /pipeline@_here_
  - _self_

_target_: seedcube.models.classical.bp.BP
hidden: [64]  # units in each hidden layer
learning_rate: 0.01
weight_decay: 0.003
epochs: 100  # fewer on large data; trainer.max_epochs overrides it
goal: 1.0e-5  # training stops at this loss
batch_size: 1024
