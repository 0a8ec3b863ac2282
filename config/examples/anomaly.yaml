# The design of Gholipour et al., for your own resting-state data.
title: Functional anomaly maps
results: results
seed: 0

cohorts:
  rest:
    participants: participants.csv
    timeseries: {files: "series/{id}.tsv"}    # a row per volume, and a column per region
    # From fMRIPrep's images instead, with `atlases: {schaefer: {fetch: schaefer_2018}}` at the top:
    # atlas: schaefer
    # timeseries:
    #   files: "fmriprep/{id}/func/{id}_task-rest_space-MNI*_desc-preproc_bold.nii.gz"
    #   confounds: "fmriprep/{id}/func/{id}_task-rest_desc-confounds_timeseries.tsv"

analyses:
  anomaly:
    method: anomaly
    cohort: rest
    group: diagnosis        # such as healthy, left and right
    controls: healthy
    # subgroups: [sclerosis]
    # classify: [diagnosis, outcome]
