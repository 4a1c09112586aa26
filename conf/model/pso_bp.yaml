defaults:
  - bp
  - _self_

swarm:
  _target_: seedcube.callbacks.swarm.SwarmStart
  particles: 30
  iterations: 50
  c1: 2.0  # the pull towards a particle's own best
  c2: 2.0  # and towards the swarm's
  inertia: [0.8, 0.4]  # falls linearly
  speed: 1.0
  limit: null  # of the first weights; null scales each layer's limit and speed to its inputs
