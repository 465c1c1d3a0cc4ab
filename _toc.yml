# A book may lack any chapter, and `results`. The theme leaves out those that are absent, and lists
# each run of a chapter that ran on several panels or cohorts.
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
  - caption: Beyond the papers
    chapters:
      - file: book/chapters/16_exposures
        title: 16. Exposures
      - file: book/chapters/17_changes
        title: 17. Changes
      - file: book/chapters/18_reliability
        title: 18. Reliability
      - file: book/chapters/19_read_groups
        title: 19. Groups in reads
  - caption: Reference
    chapters:
      - file: book/results
      - file: book/methods
      - file: book/glossary
      - file: book/bibliography
  - caption: Manual
    chapters:
      - file: book/guide/start
      - file: book/guide/arrays
      - file: book/guide/sheets
      - file: book/guide/reads
      - file: book/guide/questions
      - file: book/guide/loci
      - file: book/guide/study
      - file: book/guide/parameters
      - file: book/guide/commands
      - file: book/guide/clocks
      - file: book/guide/catalogue
      - file: book/guide/quality
      - file: book/guide/gaps
      - file: book/guide/training
      - file: book/guide/evaluation
      - file: book/guide/heterogeneity
      - file: book/guide/python
      - file: book/guide/cluster
      - file: book/guide/limits
      - file: book/guide/data
      - file: book/guide/benchmarks
      - file: book/guide/development
  - caption: API reference
    chapters:
      - file: book/api/clockbook
      - file: book/api/arrays
      - file: book/api/models
      - file: book/api/reads
      - file: book/api/stats
      - file: book/api/genes
      - file: book/api/plots
      - file: book/api/report
