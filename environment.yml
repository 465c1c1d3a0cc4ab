# From the root of the repository: conda env create -f environment.yml
name: clockbook
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - charset-normalizer>=3.4
  - jupyter-book>=1.0.4,<2
  - jupyterlab>=4.3
  - matplotlib-base>=3.10.7
  - numba>=0.61
  - pandas>=3
  - papermill>=2.6
  - scikit-learn>=1.7
  - statsmodels>=0.14.6
  - xopen>=2.1
  - pip
  - pip:
      - . # clockbook, and the rest of what pyproject.toml lists
