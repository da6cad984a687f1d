# irtsim run test_length
name: test_length
seed: 2027
description: How many items of an ordinary quality does it take to reach an alpha of 0.85?
settings:
  target_rho: uncalibrated # the slopes stay as they are drawn
factors:
  model: [2pl, 3pl, grm]
  n_items: [10, 20, 30, 40, 60, 80]
forms: 50
solve:
  - {for: n_items, measure: alpha, at_least: 0.85}
