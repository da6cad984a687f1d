# irtsim run paper
# The eight validation studies of Lee (2026, arXiv:2512.16012) at full size under `published`, and
# three of them again under `exact`, on the same forms. See docs/replication.md.
#   --config irw_pool=PATH        a local copy of the Item Response Warehouse pool
#   --config variant=parametric   the half that needs no pool
#   --config variant=reduced      a small version of that half
name: paper
seed: 2026
description: >-
  The validation studies of Lee (2026), arXiv:2512.16012. Empirical difficulties are from the Item
  Response Warehouse (the irw R package 1.0.0, MIT licence).
exhibits: ../workflow/exhibits/paper/paper.py:exhibits
watch: ../workflow/exhibits/paper/published.csv # read by the exhibits
figures: {max_performance: 0, max_trajectories: 0} # the exhibits draw the paper's own
keep: {trajectories: 0, items: 1}

data:
  irw_pool:
    url: https://raw.githubusercontent.com/joonho112/IRTsimrel-paper-replication/b1ee018db7bec0605c5bedb73a0444de676beb85/data/irw/irw_diff_pool.csv
    sha256: 07dce30787985ac19f3da6b576ebd52242688afd6f959108496466547797fc07
    hint: Or run only the half that needs no pool, with --config variant=parametric.

settings:
  preset: published
  reliability_metric: info
  M: 20000
  M_pre: 20000
  M_per_iter: 1000
  n_iter: 1000
  resample_items: false
bundles:
  3pl_g20: {model: 3pl, item_params.guessing_params: {distribution: fixed, value: 0.2}}
  3pl_beta: {model: 3pl, item_params.guessing_params: {distribution: beta, shape1: 5, shape2: 17}}
  parametric: {item_source: parametric}
  irw: {item_source: irw, item_params.difficulty_params.pool: irw_pool}
new_form_per: cell

studies:
  feasibility:
    description: The range of reliability on one form in each cell, which prunes the requests.
    factors: &requests
      model: [rasch, 2pl, 3pl_g20, 3pl_beta]
      latent_shape: [normal, bimodal, skew_pos, heavy_tail]
      pool: [parametric, irw]
      n_items: [10, 20, 40, 60]
      target_rho: [0.5, 0.6, 0.7, 0.8, 0.9, 0.95]
    calibrations:
      # The same under `exact`, so that both presets get the same requests.
      screen: &screen
        algorithm: feasibility
        preset: published
        M: 20000
        c_bounds: [0.1, 10]
        form_stream: screen
        new_form_per: [model, latent_shape, pool, n_items]

  calibration: &calibration
    description: Each request by EQC and by SAC, which as in the paper draws a form of its own.
    factors: *requests
    calibrations:
      screen: *screen
      eqc: &screened_eqc {algorithm: eqc, screen: screen, c_bounds: [0.1, 10]}
      sac_cold: &sac {algorithm: sac, screen: screen, c_bounds: [0.05, 20], form_stream: sac}
      sac_info: {<<: *sac, start_at: eqc}
      sac_msem:
        <<: *sac
        start_at: eqc
        reliability_metric: msem
        exclude: [{latent_shape: heavy_tail}]
      sac_same_form: {algorithm: sac, c_init: eqc, c_bounds: [0.05, 20]} # not in the paper
    compare: [[eqc, sac_same_form]]

  superpopulation: &superpopulation
    description: SAC with a new form at every step.
    factors: {<<: *requests, n_items: [20, 40]}
    calibrations:
      screen: *screen
      eqc: *screened_eqc
      sac_super:
        <<: *sac
        start_at: eqc
        resample_items: true
        item_aggregation: functional_of_mean_information

  nodes:
    description: EQC's error on new abilities, by the number of nodes.
    settings: {target_rho: 0.7}
    factors: &nodes
      model: [rasch, 2pl, 3pl_g20]
      latent_shape: [normal, skew_pos]
      n_items: [10, 40]
      M: [500, 1000, 2500, 5000, 10000, 20000, 50000]
    forms: 20
    holdout: 200000
    calibrations:
      eqc: &eqc {algorithm: eqc, c_bounds: [0.1, 10]}

  steps:
    description: SAC from a cold start, with one setting changed at a time.
    settings: {target_rho: 0.7, n_items: 20}
    factors:
      model: [2pl, 3pl_g20]
      latent_shape: [normal, skew_pos, bimodal]
      tuning:
        one_at_a_time:
          step_params.a: [0.5, 2]
          step_params.A: [10, 200]
          step_params.gamma: [0.55, 0.9]
          n_iter: [100, 300]
          M_per_iter: [500]
    forms: 10
    calibrations:
      eqc: *eqc
      sac_cold: {algorithm: sac, c_bounds: [0.05, 20], form_stream: sac}

  sampling:
    description: The three indices in samples of abilities, on each form that EQC solved.
    factors: *requests
    calibrations: {screen: *screen, eqc: *screened_eqc}
    simulate:
      n_persons: [100, 250, 500, 1000, 2000]
      replications: 1000
      analyses: [indices]
      keep: summaries

  # Two studies, because the paper draws new forms for each sample size.
  recovery_500:
    description: Fitted EAP and WLE reliability against the three indices, with 500 persons.
    factors: &recovery
      model: [rasch, 2pl]
      target_rho: [0.6, 0.75, 0.9]
      latent_shape: [normal, skew_pos]
      n_items: [20, 40]
    calibrations:
      eqc: {<<: *eqc, form_stream: recovery_500}
    simulate: &fits {n_persons: 500, replications: 200, analyses: [recovery], keep: summaries}

  recovery_1000:
    description: The same with 1,000 persons.
    factors: *recovery
    calibrations:
      eqc: {<<: *eqc, form_stream: recovery_1000}
    simulate: {<<: *fits, n_persons: 1000}

  example:
    description: The worked example, with the paper's own seed.
    settings: {model: 2pl, n_items: 20, target_rho: 0.85, M: 20000}
    calibrations:
      eqc: {<<: *eqc, seed: 20260826}

  calibration_exact:
    <<: *calibration
    description: The calibration study under exact.
    settings: &exact {preset: exact, M: quadrature}

  superpopulation_exact:
    <<: *superpopulation
    description: The superpopulation study under exact.
    settings: *exact

  nodes_exact:
    description: The nodes study under exact, which still draws nodes when M is given.
    # The misses are what this study measures, so they must not count as failures.
    settings: {preset: exact, target_rho: 0.7, check_population: false}
    factors: *nodes
    forms: 20
    calibrations: {eqc: *eqc}

variants:
  parametric:
    name: paper-parametric
    exclude: [{pool: irw}]
  reduced:
    name: paper-reduced
    exclude: [{pool: irw}, {pool: parametric, n_items: [10, 40, 60]}]
    settings: {M: 2000, M_pre: 2000, M_per_iter: 200, n_iter: 120}
    studies:
      nodes: &few_nodes {factors: {model: 2pl, n_items: 10}, forms: 3, holdout: 5000}
      steps: {factors: {model: 2pl, latent_shape: normal}, forms: 3}
      sampling: {simulate: {replications: 20}}
      recovery_500: &few_fits {factors: {n_items: 20}, simulate: {replications: 3}}
      recovery_1000: *few_fits
      calibration_exact: &few_requests {factors: {model: 2pl, target_rho: [0.6, 0.8]}}
      superpopulation_exact: *few_requests
      nodes_exact: {<<: *few_nodes, holdout: null}
