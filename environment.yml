# From the root of the repository: conda env create -f environment.yml
name: clockbook
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - charset-normalizer>=3.4
  - jupyter-book>=1.0.4,<2
  - jupyterlab
  - matplotlib-base
  - numba
  - pandas>=3
  - papermill
  - scikit-learn
  - statsmodels
  - xopen>=2.1
  - pip
  - pip:
      - . # clockbook, and the rest of what pyproject.toml lists
