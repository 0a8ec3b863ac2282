# conda env create -f envs/environment.yaml
name: lesionflow
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - cxx-compiler
  - pip
  - pip:
      - -r requirements.txt
      - ..
