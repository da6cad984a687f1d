# A ten-item, five-point questionnaire at three levels of Cronbach's alpha. How well do sum scores
# and graded-response scores follow the trait, and how many respondents does the model need?
name: likert
description: A ten-item, five-point scale under the graded response model.
seed: 2027

settings:
  model: grm
  n_items: 10
  n_categories: 5
  reliability_metric: alpha
  item_params:
    difficulty_params: {sigma: 0.5}   # items are about equally easy to agree with
    threshold_params: {spacing: 0.9}

factors:
  target_rho: [0.7, 0.8, 0.9]

also_report: [eap, wle]

simulate:
  n_persons: [200, 500]
  replications: 100
  analyses: [scores, recovery]
