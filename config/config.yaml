# The demo runs the methods on synthetic cohorts whose true regions are known. It reads no files.
title: Demo on synthetic cohorts
results: ../results
seed: 0

scores:
  motor: {best: 66, worst: 0}

cohorts:
  demo:
    synthetic: {patients: 160}
  rest:
    synthetic: {patients: 60, kind: timeseries}

analyses:
  network: {method: msa, cohort: demo, score: motor, predictor: sparse, covariates: [age]}
  shapley: {method: msa, cohort: demo, score: motor}
  retrained: {method: msa, cohort: demo, score: motor, predictor: svr, orderings: 30, comparisons: true, bootstrap: 100, permutations: 200}
  voxels: {method: vlsm, cohort: demo, score: motor}
  multivariate: {method: svr_lsm, cohort: demo, score: motor}
  decoding: {method: decoding, cohort: demo, score: motor, cutoff: 45, repeats: 3, permutations: 40}
  outcome:
    method: prognosis
    cohort: demo
    score: motor
    predictors: [age, lesion_volume, regional_damage, lesion_components]
    repeats: 1
    permutations: 40
  power: {method: simulation, cohort: demo, models: 40, methods: {kernel: {depth: [1, 3]}, sparse: {predictor: sparse}}}
  anomaly: {method: anomaly, cohort: rest, group: diagnosis, controls: healthy}
