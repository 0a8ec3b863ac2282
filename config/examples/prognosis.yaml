# The full design of Röhrig et al., for your own masks. It needs a cluster:
#   lesionflow check config.yaml
#   lesionflow run config.yaml --profile slurm
# For a laptop, remove everything from `components` on.
title: Prognosis of neglect
results: results
seed: 0

scores:                     # a test has one scale in both phases
  letters_acute: &cancellation {best: -1, worst: 1}
  letters_chronic: *cancellation
  bells_acute: *cancellation
  bells_chronic: *cancellation
  copying_acute: &copying {best: 0, worst: 8}
  copying_chronic: *copying

cohorts:
  patients:
    participants: participants.csv
    lesions: {masks: "masks/{id}_lesion.nii.gz", roi: chronic_neglect.nii.gz}

analyses:
  outcome:
    method: prognosis
    cohort: patients
    score: [letters_chronic, bells_chronic, copying_chronic]
    acute: [letters_acute, bells_acute, copying_acute]
    target: [chronic_z, z_difference]    # `recovery` needs scales whose `best` is a healthy result
    group: neglect
    controls: "no"
    predictors: [age, sex, lesion_volume, roi_overlap, lesion_components, roi_components]
    components: [0.5, 0.7, 0.9, f_test, rank, mutual_information]
    min_patients: 5
    transform: none
    repeats: 10
    log2_c: {from: -5, to: 15}
    log2_gamma: {from: -15, to: 5}
    permutations: 5000
