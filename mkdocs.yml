site_name: qmodels
site_description: Fast, calibrated quantile models, with one harness to compare them
use_directory_urls: false  # So that the built site can be read straight from its folder.
strict: true

nav:
  - Getting started: index.md
  - Moving from other libraries: migrating.md
  - Models:
      - Choosing a model: choosing.md
      - How models behave: models.md
      - Linear and spline: linear.md
      - Calibration: calibration.md
      - Writing a plugin: plugins.md
  - Evaluating:
      - Comparing models: comparing.md
      - Diagnostics: diagnostics.md
  - Files:
      - The command line: command-line.md
      - Reading files: files.md
      - Saving models: saving.md
  - Examples:
      - examples/electricity.md
      - examples/value-at-risk.md
      - examples/growth.md
      - examples/rain.md
      - examples/usual-recipes.md
  - API:
      - Functions and results: api/functions.md
      - Model classes: api/models.md
      - Diagnostics and plots: api/diagnostics.md
      - For plugin authors: api/plugins.md
  - The project:
      - Benchmarks: benchmarks.md
      - Architecture: architecture.md
      - Contributing: contributing.md

exclude_docs: hooks/
hooks: [docs/hooks/readme.py]
watch: [README.md, CONTRIBUTING.md, examples, plugins, qmodels]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # The site loads nothing from other hosts.
  features: [content.code.copy, navigation.footer, navigation.sections, toc.integrate]

extra_css: [style.css]

markdown_extensions:
  - admonition
  - attr_list
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets:
      base_path: !relative $config_dir
      check_paths: true
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., plugins]
          options:
            docstring_style: null
            extensions: [docs/hooks/docstrings.py]
            filters: ["!^_"]
            heading_level: 3
            line_length: 90
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
