# Reproduces Ofir-Geva, Meilijson, Frenkel-Toledo and Soroker (2022), doi:10.1002/hbm.26105.
# The data are theirs, from github.com/ShayOfir/MSA, and are downloaded on the first run.
# Each revision of their file holds one good cohort, so each cohort has its own.
title: Upper-limb paresis after stroke
results: results
seed: 0

scores:
  fma_ue: {best: 66, worst: 0}

cohorts:
  left:
    participants:
      file: data/ClinicalCohorts-56dca8d.mat
      variable: LHD_xy
      url: https://raw.githubusercontent.com/ShayOfir/MSA/56dca8d1e2c41a6b838ced1dc9d782575d3b0ecb/ClinicalCohorts.mat
      sha256: 376ada4e3806aaa38168c667d887e8eee08e7ab4172f99f8a4d74cf712ae3a17
    damage: {unit: percent}
  right:
    participants:
      file: data/ClinicalCohorts-b21a93d.mat
      variable: RHD_xy
      url: https://raw.githubusercontent.com/ShayOfir/MSA/b21a93d86c399826b71f93fe2499ca9c6f62b59e/ClinicalCohorts.mat
      sha256: 382cf18ded9974ac2ab187bb2581f46ff1fd3b980dd5eab3595513e06828851a
    damage: {unit: percent}

# `cap: 5` is what the authors' toolbox does. Both inferences share their replicates.
analyses:
  left:            {method: msa, cohort: left, score: fma_ue, depth: 5, cap: 5}
  left-published:  {method: msa, cohort: left, score: fma_ue, depth: 5, cap: 5, inference: published}
  right:           {method: msa, cohort: right, score: fma_ue, depth: 5, cap: 5}
  right-published: {method: msa, cohort: right, score: fma_ue, depth: 5, cap: 5, inference: published}
  sides:           {method: compare, cohorts: [left, right]}
