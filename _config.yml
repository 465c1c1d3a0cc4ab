title: clockbook
author: The clockbook authors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", _build, src, tests, notebooks, "**.ipynb_checkpoints"]
bibtex_bibfiles:
  - book/references.bib

# papermill executes the chapters; rendering needs neither data nor a network.
execute:
  execute_notebooks: "off"

parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath]

html:
  home_page_in_navbar: false

launch_buttons:
  binderhub_url: ""

sphinx:
  extra_extensions: [clockbook.report.theme]
  recursive_update: true
  config:
    bibtex_reference_style: author_year
    bibtex_default_style: plain
    html_context:
      default_mode: auto
    html_copy_source: false
    html_math_renderer: mathml
    html_show_copyright: false
    html_use_index: false
    myst_heading_anchors: 3
    nb_code_prompt_show: Show code
    nb_code_prompt_hide: Hide code
    nb_render_markdown_format: myst
    # What a user's own notebook may well hold must not fail their build.
    suppress_warnings:
      - misc.highlighting_failure
      - myst.domains
      - myst.header
      - mystnb.mime_priority
      - mystnb.unknown_mime_type
    numfig: false # Chapters number their own figures.
    smartquotes: false # Names in a title are shown as typed.
    html_theme_options:
      navbar_persistent: []
      use_download_button: false
