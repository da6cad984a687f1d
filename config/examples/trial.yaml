# irtsim run trial
name: trial
seed: 2026
description: >-
  A trial whose treatment makes every item easier by 0.25 SD, either alike or by amounts that vary
  over the items. How much of the effect does each score show, and do its intervals cover?
settings:
  model: 2pl
  n_items: 20
factors:
  target_rho: [0.6, 0.75, 0.9]
  simulate.dif.difficulty: [0, -0.25]
  simulate.dif.sd: [0, 0.3]
simulate:
  n_persons: [400]
  replications: 200
  groups:
    control: {share: 0.5}
    treated: {share: 0.5}
  dif: {group: treated} # with no `items`, all of them
  share_data_over: [target_rho]
  analyses: [group_difference]
