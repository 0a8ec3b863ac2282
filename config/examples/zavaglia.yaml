# The design of Zavaglia et al. (2015), for your own table: a few regions, and every combination of them.
title: Exact Shapley values and interactions
results: results
seed: 0

scores:
  nihss: {best: 0, worst: 42}

cohorts:
  patients:
    participants: participants.csv
    damage: {table: damage.csv, unit: percent}    # about 8 regions

analyses:
  exact: {method: msa, cohort: patients, score: nihss, predictor: svm, depth: full, resampling: jackknife, interactions: true, comparisons: true}
  estimated: {method: msa, cohort: patients, score: nihss, orderings: 200}    # for many regions
  forest:
    method: msa
    cohort: patients
    score: nihss
    predictor: sklearn
    estimator: RandomForestRegressor
    parameters: {n_estimators: 50}
    bootstrap: 200
    permutations: 200
