# The full design of Smith et al. (2013), for your own masks. It needs a cluster:
#   lesionflow check config.yaml
#   lesionflow run config.yaml --profile slurm
# For a laptop, remove `features` and `permutations`.
title: Decoding neglect
results: results
seed: 0

atlases:
  aal: {fetch: aal, hemisphere: right, drop: ["Cerebel*", "Vermis*"]}    # 45 regions

cohorts:
  patients:
    participants: participants.csv
    lesions: {masks: "masks/{id}_lesion.nii.gz"}
    atlas: aal

analyses:
  linear: &design
    method: decoding
    cohort: patients
    deficit: neglect        # a column of yes and no; or a `score` with a `cutoff`
    features: [brain, voxels, triples]
    permutations: 1000
  rbf: {<<: *design, kernel: rbf, features: [brain, voxels, regions]}
