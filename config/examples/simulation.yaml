# The simulation of Ofir-Geva et al. (2022), doi:10.1002/hbm.26105, section 2.3, on their lesions,
# which are downloaded on the first run from github.com/ShayOfir/MSA.
title: What the upper-limb cohorts can detect
results: results
seed: 0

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

analyses:
  paper:
    method: simulation
    cohort: [left, right]
    models: 120
    network_size: 3
    rule: mean
    noise: 0
    methods:
      published: {method: msa, depth: [1, 2, 3, 4, 5, 6], cap: 5, inference: published, bootstrap: 1000}
