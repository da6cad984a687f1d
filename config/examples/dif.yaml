# irtsim run dif
name: dif
seed: 2026
description: >-
  Size and power of tests for DIF, when a fifth of the items are harder for the focal group. The
  shift is on the ability scale, so a more reliable test, whose items are steeper, turns it into a
  larger odds ratio.
settings:
  model: 2pl
  n_items: 20
factors:
  target_rho: [0.6, 0.7, 0.8, 0.9]
  simulate.dif.difficulty: [0, 0.4]
  simulate.groups.focal.latent_params.mu: [0, -0.5] # impact
forms: 20 # conclusions hold over forms, not just for one
simulate:
  n_persons: [1000]
  replications: 10
  groups:
    reference: {share: 0.5}
    focal: {share: 0.5}
  dif: {group: focal, items: 0.2}
  share_data_over: [target_rho]
  analyses: [{dif: {methods: [mh, lr], purify: true}}]
