# irtsim run length_or_reliability
name: length_or_reliability
seed: 2028
description: >-
  A longer test is also a more reliable one. Which effects of test length on decisions and on
  scores remain when the reliability is held constant?
settings:
  model: 2pl
  reliability_metric: eap
factors:
  target_rho: [uncalibrated, 0.7] # the slopes as they are drawn, or rescaled to one reliability
  n_items: [10, 20, 40]
forms: 20
simulate:
  n_persons: [1000]
  replications: 5
  analyses:
    - classification: {cut_score: 0.5, methods: eap}
    - conditional_error: {bin_edges: [-1.5, -0.5, 0.5, 1.5], methods: eap}
figures: {x: n_items}
