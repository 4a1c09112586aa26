# The keys that every network has, as in model.epochs=20.
optimizer: adamw  # or sgd
learning_rate: 2.0e-3  # at its highest
momentum: 0.9
weight_decay: 0.01
schedule: adaptive  # adaptive cools down and ends once the training seeds are learned; or one_cycle, or constant
epochs: 40  # the most, under the adaptive schedule
batch_size: 32  # shared among the devices; a small training set gets smaller batches
balance: true  # weigh each class alike, however few its seeds
smoothing: 0.05  # of the labels
compile: null  # torch.compile; null uses it for long fixed schedules on a CUDA card
cuda_graph: true  # on one CUDA card, record the network's passes once and replay them
