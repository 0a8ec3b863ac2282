usage:
  mandatory-flags:
    desc: >-
      Name your config; without one, the demo runs. All rules share the conda environment in
      envs/environment.yaml, which must be active.
    flags: --configfile CONFIG
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
