version: 1
title: Simulated study
seed: 7
arrays:
- name: clinic
  betas: betas.csv
  samples: samples.csv
  control: well
  columns:
    age: Alter
  roles:
  - audit
  panel: first
  scale: beta
  simulated: true
sequencing:
- name: rrbs
  samples: reads.csv
  age_unit: months
  simulated: true
clocks:
- lin
- array_clock.csv
example_reads: s00.sam
chapters:
  cohorts:
    confounded: 0.01
    n_draws: 200
  cpg_selection:
    min_samples: 10
  elastic_net:
    alphas:
    - 0.01
    - 0.05
    - 0.1
    l1_ratios:
    - 0.5
    - 0.9
    min_r: 0.05
    max_r: 0.2
    max_cpgs: 500
  residuals:
    fdr: 0.05
  mfss:
    patience: 150
    n_candidates: 10000
  coherence:
    shifts: auto
    toy_shift: 0.05
  rectification:
    patience: 800
    pooled_patience: 1800
    n_candidates: 10000
    shifts: auto
    n_repeats: 3
    disease: ill
  held_out:
    n_folds: 5
    n_repeats: 3
    n_shuffles: 39
    n_candidates: 10000
    patience: 800
    pooled_patience: 1800
    shifts: auto
  targeted_clock:
    n_folds: 5
    n_repeats: 3
    n_shuffles: 39
    n_candidates: 10000
    patience: 800
    pooled_patience: 1800
    shifts: auto
    budget: 5
  read_scores:
    min_depth: 10
    ignore_start: 0
    ignore_end: 0
    full_depth: 20
  heterogeneity_and_age:
    min_coverage: 10
    min_share: 0.8
    min_sample_coverage: 0.6
    ignore_start: 0
    ignore_end: 0
    n_folds: 5
    scores:
    - pdr
    - mhl
    - pm
    - fdrp
    - qfdrp
    min_rho: 0.25
    strong_rho: 0.5
    cluster_gap_bp: 300
  heterogeneity_clocks:
    min_coverage: 10
    min_share: 0.8
    min_sample_coverage: 0.6
    ignore_start: 0
    ignore_end: 0
    n_folds: 5
    scores:
    - pdr
    - mhl
    - pm
    - fdrp
    - qfdrp
    strong_rho: 0.5
    max_loci: 200
    n_trees: 100
  window_clocks:
    min_coverage: 10
    min_share: 0.8
    min_sample_coverage: 0.6
    ignore_start: 0
    ignore_end: 0
    n_folds: 5
    sliding_bp: 100
    step_bp: 20
    compared_bp:
    - 150
    - 250
    min_rho: 0.25
    max_windows: 1000
    window_bp:
    - 100
    - 150
    - 250
    - 500
    - 1000
    - 2000
    - 3000
    - 4000
    - 5000
    - 6000
    - 7000
    - 8000
    - 9000
  minimal_clocks:
    min_coverage: 10
    min_share: 0.8
    min_sample_coverage: 0.6
    ignore_start: 0
    ignore_end: 0
    n_folds: 5
    scores:
    - pdr
    - mhl
    - pm
    - fdrp
    - qfdrp
    strong_rho: 0.5
    max_loci: 200
    n_trees: 100
    sliding_bp: 100
    step_bp: 20
    compared_bp:
    - 150
    - 250
    min_rho: 0.25
    max_windows: 1000
    tolerance: 0.05
