format: jb-book
root: book/index
parts:
  - caption: Before you start
    chapters:
      - file: book/primer
  - caption: Auditing published clocks
    chapters:
      - file: book/chapters/01_cohorts
      - file: book/chapters/02_cpg_selection
      - file: book/chapters/03_elastic_net
      - file: book/chapters/04_residuals
  - caption: Building clocks from arrays
    chapters:
      - file: book/chapters/05_mfss
      - file: book/chapters/06_coherence
      - file: book/chapters/07_rectification
      - file: book/chapters/08_held_out
      - file: book/chapters/09_targeted_clock
  - caption: Clocks from sequencing
    chapters:
      - file: book/chapters/10_read_scores
      - file: book/chapters/11_heterogeneity_and_age
      - file: book/chapters/12_heterogeneity_clocks
      - file: book/chapters/13_window_clocks
      - file: book/chapters/14_minimal_clocks
  - caption: The papers, checked
    chapters:
      - file: book/chapters/15_scorecard
  - caption: Reference
    chapters:
      - file: book/methods
      - file: book/glossary
      - file: book/bibliography
  - caption: Manual
    chapters:
      - file: book/guide/start
      - file: book/guide/arrays
      - file: book/guide/reads
      - file: book/guide/study
      - file: book/guide/parameters
      - file: book/guide/commands
      - file: book/guide/clocks
      - file: book/guide/training
      - file: book/guide/evaluation
      - file: book/guide/heterogeneity
      - file: book/guide/python
      - file: book/guide/cluster
      - file: book/guide/limits
      - file: book/guide/data
      - file: book/guide/benchmarks
