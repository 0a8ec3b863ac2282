# A lesionflow config. Paths are relative to this file.
#   lesionflow check config.yaml    finds every problem and estimates the cost
#   lesionflow run config.yaml      writes results/report.html
title: My study
results: results
seed: 0                     # the same seed gives the same numbers on any number of cores

scores:                     # columns of the participants table; either end may be the higher
  my_score: {best: 66, worst: 0}

cohorts:
  patients:
    participants: participants.csv    # CSV, TSV, xlsx, SPSS or Parquet, with a row per participant
    id: participant_id                # its id column
    # recode: {my_score: {999: n/a}}  # codes for missing values
    damage:
      table: damage.csv               # the id column, and a column per region
      unit: percent                   # or fraction
      # regions: {from: M1, to: RoB}  # needed if the table has other columns too
    # With masks, replace `damage` by these, and fill in `atlases` below:
    # lesions: {masks: "masks/{id}_lesion.nii.gz"}
    # atlas: my_atlas
    # select: {lesion_side: left}

# atlases:
#   my_atlas: {image: atlas.nii.gz, labels: atlas.txt}    # or {fetch: aal}

analyses:
  network:                  # the sparse predictor: usually the more accurate
    method: msa
    predictor: sparse
    cohort: patients
    score: my_score
    # covariates: [age]     # with masks, lesion_volume too
  shapley:                  # the published kernel predictor
    method: msa
    cohort: patients
    score: my_score         # or a list
    # depth: 5              # the maximum number of regions lesioned at once
    # bootstrap: 1000
