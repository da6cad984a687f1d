# irtsim run booklets
name: booklets
seed: 2026
description: >-
  A 24-item test with a reliability of 0.85, of whose four blocks each person takes two, three or
  all. What reliability is left, and how well are the items recovered?
settings:
  model: 2pl
  n_items: 24
  target_rho: 0.85
factors:
  simulate.missing.booklets.per_person: [2, 3, 4]
simulate:
  n_persons: {from: 600, to: 1800, by: 600}
  replications: 100
  missing: {booklets: {blocks: 4}}
  analyses: [recovery]
