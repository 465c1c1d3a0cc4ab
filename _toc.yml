format: jb-book
root: book/index
parts:
  - caption: Before you start
    chapters:
      - file: book/primer
  - caption: Auditing published clocks
    chapters:
      - file: book/chapters/01_cohorts
        title: 1. Cohorts
      - file: book/chapters/02_cpg_selection
        title: 2. CpG selection
      - file: book/chapters/03_elastic_net
        title: 3. The elastic net
      - file: book/chapters/04_residuals
        title: 4. Residuals
  - caption: Building clocks from arrays
    chapters:
      - file: book/chapters/05_mfss
        title: 5. mFSS
      - file: book/chapters/06_coherence
        title: 6. Coherence
      - file: book/chapters/07_rectification
        title: 7. Rectification
      - file: book/chapters/08_held_out
        title: 8. Held-out people
      - file: book/chapters/09_targeted_clock
        title: 9. A targeted clock
  - caption: Clocks from sequencing
    chapters:
      - file: book/chapters/10_read_scores
        title: 10. Read scores
      - file: book/chapters/11_heterogeneity_and_age
        title: 11. Heterogeneity and age
      - file: book/chapters/12_heterogeneity_clocks
        title: 12. Heterogeneity clocks
      - file: book/chapters/13_window_clocks
        title: 13. Window clocks
      - file: book/chapters/14_minimal_clocks
        title: 14. Minimal clocks
  - caption: The papers, checked
    chapters:
      - file: book/chapters/15_scorecard
        title: 15. Scorecard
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
      - file: book/guide/development
