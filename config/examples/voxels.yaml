# The classic lesion maps, for your own masks.
title: Voxel-based mapping
results: results
seed: 0

scores:
  nihss: {best: 0, worst: 42}

atlases:
  aal: {fetch: aal}         # or {image: atlas.nii.gz, labels: atlas.txt}

cohorts:
  patients:
    participants: participants.csv
    lesions: {masks: "masks/{id}_lesion.nii.gz"}
    atlas: aal

analyses:
  vlsm: {method: vlsm, cohort: patients, score: nihss, covariates: [age], volume_correction: regress}
  ranks: {method: vlsm, cohort: patients, score: nihss, test: brunner_munzel, correction: cluster}
  regions: {method: vlsm, cohort: patients, score: nihss, level: region, test: regression}
  svr: {method: svr_lsm, cohort: patients, score: nihss}
