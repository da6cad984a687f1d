# irtsim run applications
# The four application studies of Lee (2026, arXiv:2512.16012) at full size. See docs/replication.md.
#   --config irw_pool=PATH        a local copy of the Item Response Warehouse pool
#   --config variant=parametric   all that needs no pool
#   --config variant=reduced      a small version of that
name: applications
seed: 2026
description: >-
  The application studies of Lee (2026), arXiv:2512.16012. Empirical difficulties are from the Item
  Response Warehouse (the irw R package 1.0.0, MIT licence).
exhibits: ../workflow/exhibits/paper/applications.py:exhibits
watch: ../workflow/exhibits/paper/published_applications.csv # read by the exhibits
figures: {max_performance: 0} # the exhibits draw the paper's own
keep: {items: 0}

data:
  irw_pool:
    url: https://raw.githubusercontent.com/joonho112/IRTsimrel-paper-replication/b1ee018db7bec0605c5bedb73a0444de676beb85/data/irw/irw_diff_pool.csv
    sha256: 07dce30787985ac19f3da6b576ebd52242688afd6f959108496466547797fc07
    hint: Or run only what needs no pool, with --config variant=parametric.

settings: {model: 2pl, n_items: 20}
bundles:
  parametric: {item_source: parametric}
  irw: {item_source: irw, item_params.difficulty_params.pool: irw_pool}
  3pl_g20: {model: 3pl}
  # The recipes. Some are one recipe under several names, and form_stream gives each its own forms.
  A1: {model: rasch, n_items: 10}
  A2: {model: rasch}
  A3: {model: rasch, n_items: 40}
  A4: {model: 2pl}
  A5: &wide {item_params.method: independent, item_params.discrimination_params.sigma_log: 0.5}
  A6:
    item_params.method: independent
    item_params.discrimination_params: {mu_log: 0.16628, sigma_log: 0.33707}
  B1: {<<: *wide, n_items: 5}
  B2: {<<: *wide, n_items: 10}
  B3: {<<: *wide, form_stream: B3}
  B4: {<<: *wide, n_items: 40}
  B5: {<<: *wide, n_items: 60}
  C1: {<<: *wide, item_params.difficulty_params.sigma: 0.5}
  C2: {<<: *wide, form_stream: C2}
  C3: {<<: *wide, item_params.difficulty_params.sigma: 1.5}
  C4: {<<: *wide, item_params.difficulty_params: {distribution: uniform, sigma: 2}}
  D1: {model: rasch, item_params.scale: 0.6}
  D2: {model: rasch, form_stream: D2}
  D3: {model: rasch, item_params.scale: 1.7}
  D4: {model: rasch, item_params.scale: 2.5}
  E1: {model: 3pl}
  E2: {model: 3pl, item_params.guessing_params.distribution: beta}
  E3: {model: 3pl, item_params.guessing_params.distribution: uniform}
  F1: {model: rasch, item_params.scale: 1.7, form_stream: F1}
  F2: {n_items: 15}
  F3: {n_items: 16}

studies:
  # 1. The atlas: what reliability do customary recipes give when nobody calibrates?
  atlas: &atlas
    factors: &recipes
      recipe: [A1, A2, A3, A4, A5, A6, B1, B2, B3, B4, B5, C1, C2, C3, C4, D1, D2, D3, D4, E1, E2, E3, F1, F2, F3]
      latent_shape: [normal, skew_pos, bimodal, heavy_tail]
      pool: [parametric]
    forms: 500
    new_form_per: [latent_shape]
    calibrations: {fixed: {algorithm: fixed}}
    keep: {items: all}
  atlas_pool:
    <<: *atlas
    factors: {<<: *recipes, pool: [irw]}
    bundles: &pooled # The pool takes the place of the law of the difficulties.
      C1: {<<: *wide, form_stream: C1}
      C3: {<<: *wide, form_stream: C3}
      C4: {<<: *wide, form_stream: C4}
  # The paper calibrates one form in each cell. The others show how much that leaves to chance.
  atlas_scale: &scale
    <<: *atlas
    factors: {<<: *recipes, target_rho: [0.7, 0.85]}
    forms: 10
    calibrations: {eqc: {algorithm: eqc}}
  atlas_pool_scale:
    <<: *scale
    factors: {<<: *recipes, pool: [irw], target_rho: [0.7, 0.85]}
    bundles: *pooled

  # 2. DIF. There are two studies, because each sample size has forms of its own.
  dif_500: &dif
    factors:
      model: [2pl, 3pl_g20]
      pool: [parametric, irw]
      latent_shape: [normal, skew_pos]
      n_items: [20, 40]
      target_rho: [uncalibrated, 0.6, 0.75, 0.9]
      variant: # The paper's fourth, purified, is another analysis of the baseline's data.
        - {label: baseline}
        - {label: logodds, simulate.dif.scale: logit}
        - {label: impact, simulate.groups.focal.latent_params.mu: 0.5}
      planted: [{label: 0, simulate.dif.difficulty: 0}, {label: 0.5, simulate.dif.difficulty: 0.5}]
    exclude: [{variant: logodds, planted: 0}]
    forms: 100
    new_form_per: [latent_shape]
    calibrations: {eqc: {algorithm: eqc, c_bounds: [0.05, 10], form_stream: dif_500}}
    simulate: &two_groups
      n_persons: 1000
      replications: 1
      latent_shape: normal # As in the paper, the shape never reaches the examinees.
      groups: {reference: {}, focal: {}}
      dif: {items: 0.2}
      share_data_over: [target_rho]
      analyses: [{../workflow/exhibits/paper/application_analyses.py:dif: {label: dif_tests}}]
      seconds_per_replication: 0.005
  dif_1000:
    <<: *dif
    calibrations: {eqc: {algorithm: eqc, c_bounds: [0.05, 10], form_stream: dif_1000}}
    simulate: {<<: *two_groups, n_persons: 2000}

  # 3. Item-level treatment effects. Every replication has a new form. Labels are logits at a slope
  # of 1.7, so an effect that is fixed on the ability scale is its label over 1.7.
  treatment_theta: &treatment
    settings: &uncentred {model: rasch, item_params.center_difficulties: false}
    factors:
      target_rho: &targets [0.5, 0.6, 0.7, 0.8, 0.887, 0.9]
      effect:
        - {label: 0, simulate.dif.difficulty: 0}
        - {label: 0.4, simulate.dif.difficulty: -0.235294117647}
      spread:
        - {label: 0, simulate.dif.sd: 0}
        - &sd2 {label: 0.2, simulate.dif.sd: 0.117647058824}
        - &sd4 {label: 0.4, simulate.dif.sd: 0.235294117647}
    forms: 1000
    new_form_per: [target_rho]
    simulate: &trial
      n_persons: 500
      replications: 1
      groups: {control: {}, treated: {}}
      analyses: [{../workflow/exhibits/paper/application_analyses.py:treatment: {label: mixed_models}}]
      seconds_per_replication: 0.015
  treatment_logit:
    <<: *treatment
    factors: &in_logits
      target_rho: *targets
      effect: &effects [{label: 0, simulate.dif.difficulty: 0}, {label: 0.4, simulate.dif.difficulty: -0.4}]
      spread: &spreads
        - {label: 0, simulate.dif.sd: 0}
        - {label: 0.2, simulate.dif.sd: 0.2}
        - {label: 0.4, simulate.dif.sd: 0.4}
    forms: 100
    simulate: &logit_trial {<<: *trial, dif: {scale: logit}}
  treatment_length:
    <<: *treatment
    factors:
      n_items: [10, 20, 40]
      target_rho: [0.8, 0.887, 0.94]
      spread: [{label: 0.1, simulate.dif.sd: 0.058823529412}, *sd2, *sd4]
    forms: 200
  treatment_benchmark:
    settings: *uncentred
    factors: {effect: *effects, spread: *spreads}
    forms: 2000
    calibrations: {fixed: {algorithm: fixed, c: 1.7, form_stream: benchmark}}
    simulate: *logit_trial

  # 4. Scores, when the groups' reliabilities differ because their spreads do.
  scores: &scores
    settings: {target_rho: 0.8}
    factors:
      delta:
        - {label: 0, simulate.groups.focal.latent_params.mu: 0}
        - {label: 0.2, simulate.groups.focal.latent_params.mu: 0.2}
      focal_sd:
        - {label: 1, simulate.groups.focal.latent_params.sigma: 1}
        - {label: 0.6, simulate.groups.focal.latent_params.sigma: 0.6}
    new_form_per: cell
    simulate:
      n_persons: 1000
      replications: 200
      groups: {reference: {}, focal: {}}
      analyses: [{../workflow/exhibits/paper/application_analyses.py:scores: {label: welch_tests}}]
      seconds_per_replication: 0.005
  scores_gap: # The first form is that of `scores`.
    <<: *scores
    forms: 100
    simulate:
      n_persons: 40000
      replications: 1
      groups: {reference: {}, focal: {}}
      analyses: [{../workflow/exhibits/paper/application_analyses.py:reliability_gap: {label: gap}}]

variants:
  parametric:
    name: applications-parametric
    exclude: [{pool: irw}]
    studies: {atlas_pool: null, atlas_pool_scale: null}
  reduced:
    name: applications-reduced
    exclude: [{pool: irw}]
    studies:
      atlas: {forms: 5}
      atlas_pool: null
      atlas_scale: {forms: 2}
      atlas_pool_scale: null
      dif_500: {forms: 3}
      dif_1000: {forms: 3}
      treatment_theta: {forms: 4}
      treatment_logit: {forms: 3}
      treatment_length: {forms: 3}
      treatment_benchmark: {forms: 4}
      scores: {simulate: {replications: 5}}
      scores_gap: {forms: 3}
