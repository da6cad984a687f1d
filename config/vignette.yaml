# irtsim run vignette
# The examples of IRTsimrel 0.3's SAC vignette (Lee, 2026), each under both presets. Under
# `published`, the vignette's own seeds give its printed digits.
name: vignette
seed: 42
description: >-
  The examples of IRTsimrel 0.3's SAC vignette: 25 Rasch items, mean-information reliability and
  the vignette's seeds, under the presets published and exact. One run, with a step decay of 1
  under the preset published, fails to converge here as it does in the vignette.
exhibits: ../workflow/exhibits/vignette/vignette.py:exhibits
watch: ../workflow/exhibits/vignette/published.csv # read by the exhibits
figures: {max_trajectories: 0} # the exhibits draw the vignette's own

settings: {target_rho: 0.8, reliability_metric: info, n_iter: 300, M_per_iter: 1000}
bundles:
  # `published` draws its form from seed 42. form.csv holds that form, so that `exact`, whose
  # random numbers differ, calibrates the same test.
  published: {preset: published, M: 5000, model: rasch, n_items: 25}
  exact: {preset: exact, items: &form ../workflow/exhibits/vignette/form.csv}

studies:
  targets:
    factors:
      preset: [published, exact]
      target_rho: [0.6, 0.7, 0.8, 0.9]
    settings: &short
      n_iter: 200
      preflight_controls: &preflight {M: 500}
      evaluation_controls: &evaluation {n_forms: 3, M: 1000}
    calibrations: &warm_start
      eqc: {algorithm: eqc, seed: 42}
      sac: {algorithm: sac, c_init: eqc, seed: 42}
    compare: [[eqc, sac]]

  m_per_iter:
    factors:
      preset: [published, exact]
      M_per_iter: [200, 500, 1000, 2000]
    settings: {preflight_controls: *preflight, evaluation_controls: *evaluation}
    calibrations: *warm_start
    compare: [[eqc, sac]]

  replication:
    factors:
      preset: [published, exact]
    settings: *short
    calibrations:
      eqc: {algorithm: eqc, seed: 42}
      sac: {algorithm: sac, c_init: eqc, seed: [100, 200, 300, 400, 500, 600, 700, 800]}

  cold_starts:
    factors:
      preset: &presets_alone
        - {label: published, preset: published}
        - {label: exact, preset: exact}
    settings: {items: *form, preflight_controls: *preflight, evaluation_controls: *evaluation}
    calibrations:
      apc: {algorithm: sac, seed: 42}
      user: {algorithm: sac, c_init: 1.0, seed: 42}

  # The last two draw a new form at every step.
  step_decay:
    factors:
      preset: *presets_alone
      step_params.gamma: [0.51, 0.67, 0.85, 1.0]
    settings: {model: rasch, n_items: 25}
    calibrations:
      sac: {algorithm: sac, c_init: 0.5, seed: 42}

  trajectory:
    factors:
      preset: *presets_alone
    settings: {model: rasch, n_items: 25}
    calibrations:
      sac: {algorithm: sac, seed: 42}
