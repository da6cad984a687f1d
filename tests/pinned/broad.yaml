# Touches every source of random numbers that a study has. Its results are pinned in values/.
name: broad
seed: 20270104
settings: {n_items: 8, target_rho: 0.6}
keep: {trajectories: 1, items: 4}
studies:
  algorithms:
    settings: {n_iter: 30, M_per_iter: 100, M_pre: 400}
    factors:
      preset: [exact, published]
      model: [rasch, 2pl, 3pl]
    forms: 2
    holdout: 300
    calibrations:
      screen: {algorithm: feasibility}
      eqc: {algorithm: eqc, screen: screen}
      drawn: {algorithm: eqc, M: 300, replications: 2}
      warm: {algorithm: sac, c_init: eqc, replications: 2}
      cold: {algorithm: sac, resample_items: false, form_stream: own}
      random_forms: {algorithm: sac, start_at: eqc, reliability_metric: info, only: {model: 2pl}}
    compare: [[eqc, warm]]
  populations:
    settings: {model: 2pl, M: 2000, check_population: false}
    factors:
      population:
        - {label: skewed, latent_shape: skew_pos, latent_params: {k: 2, mu: 0.3}}
        - {label: heavy, latent_shape: heavy_tail}
        - {label: bimodal, latent_shape: bimodal}
        - {label: mixture, latent_shape: custom, latent_params: {weights: [0.3, 0.7], means: [-1, 1], sds: [1, 0.5]}}
        - {label: own, latent_shape: empirical, latent_params.theta: abilities.csv}
        - {label: groups, latent_params: {xcov: [0, 0, 0, 1, 1, 1, 0, 1, 0, 1], beta: [0.8]}}
    new_form_per: cell
    simulate: {n_persons: [10, 150], replications: 2, analyses: [indices, "mine.py:analyse"]}
  sources:
    factors:
      source:
        - {label: uniform, model: 2pl, item_params: {method: conditional, difficulty_params.distribution: uniform}}
        - {label: hierarchical, model: 2pl, item_source: hierarchical}
        - {label: pool, model: 2pl, item_source: irw, item_params.difficulty_params.pool: pool.csv}
        - {label: guessing, model: 3pl, item_params.guessing_params.distribution: beta}
        - {label: custom, item_source: custom, item_params.custom_params.beta: [-2, -1, -0.5, 0, 0, 0.5, 1, 2]}
        - {label: table, items: items.csv}
      reliability_metric: [info, msem]
    settings: {target_rho: 0.4}
    simulate: {n_persons: 60, replications: 1, analyses: ["mine.py:analyse"]}
  fits:
    settings: {n_items: 12, target_rho: 0.75}
    factors:
      model: [rasch, 2pl, 3pl]
      simulate.latent_shape: [null, skew_neg]
    forms: 2
    simulate: {n_persons: 600, replications: 3, analyses: [scores, recovery]}
  superpopulation:
    settings: {model: 2pl, n_iter: 60, reliability_metric: info, max_gap: 0.05}
    factors: {shift: [0, 0.5]}
    calibrations: {sac: {algorithm: sac}}
    simulate:
      parameters: [shift]
      n_persons: 80
      replications: 4
      analyses: [indices, "mine.py:analyse"]
      keep: summaries
