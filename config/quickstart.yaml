# irtsim run quickstart
# Four cells, each calibrated by EQC, checked by SAC, and then used to simulate test scores.
name: quickstart
seed: 42
settings:
  n_items: 20
factors:
  model: [rasch, 2pl]
  target_rho: [0.7, 0.85]
calibrations:
  eqc: {algorithm: eqc}
  sac: {algorithm: sac, c_init: eqc, replications: 3}
compare: [[eqc, sac]]
simulate:
  n_persons: [500]
  replications: 50
  analyses: [scores]
cells_per_job: 1 # so that the job graph shows the study; leave it out of a large one
