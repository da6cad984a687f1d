# irtsim run sample_size
name: sample_size
seed: 2027
description: >-
  How many persons does it take to estimate the difficulties of a 20-item test to within 0.15 SD
  of ability?
settings:
  n_items: 20
factors:
  model: [rasch, 2pl]
  target_rho: [0.75, 0.85]
forms: 20
simulate:
  n_persons: [125, 250, 500, 1000, 2000]
  replications: 5
  analyses: [recovery]
solve:
  - {for: n_persons, quantity: difficulty, measure: rmse, at_most: 0.15}
tables:
  - {name: rmse, quantity: difficulty, measure: rmse, down: n_persons, across: [model, target_rho]}
figures: {x: n_persons}
