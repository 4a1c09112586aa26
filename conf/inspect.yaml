defaults:
  - reading
  - _self_
