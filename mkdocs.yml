site_name: shiftkit
site_description: Learn from biased data.
strict: true
# The site can be opened from a folder, and asks nothing of the network.
use_directory_urls: false

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.tabs, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey}
extra_css: [site.css]
extra:
  polyfills: [search/from-folder.js]  # doctools/site.py writes it.

hooks: [doctools/site.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            docstring_section_style: list
            extensions: [doctools/docstrings.py:LiveDocstrings]
            # Left out: private names, and what only the renderer calls.
            filters: ["!^_", "!^(description|has_weights|key_fact_names|scope|sections)$"]
            heading_level: 1
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_source: false

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc: {permalink: true}

validation:
  anchors: warn
  unrecognized_links: warn

# doctools/site.py makes index.md from the README, and adds the pages that are not listed here.
nav:
  - Start: index.md
  - Tutorials:
      - tutorial-model.md
      - tutorial-poll.md
      - tutorial-deployed.md
      - plugin-tutorial.md
  - Guides:
      - command-line.md
      - job-files.md
      - python.md
      - columns.md
      - targets.md
      - some-labels.md
      - weights.md
      - estimates.md
      - tables.md
      - small-areas.md
      - comparing.md
      - choosing.md
      - models.md
      - monitoring.md
      - explaining.md
      - thresholds.md
      - report.md
      - large-tables.md
      - coming-from.md
  - Methods:
      - methods/calibration.md
      - methods/shift-tests.md
      - methods/variance.md
      - methods/estimates.md
      - methods/tables.md
      - methods/small-areas.md
      - methods/models.md
      - methods/monitoring.md
      - methods/explaining.md
      - methods/columns.md
      - methods/large-tables.md
      - benchmarks.md
      - papers.md
  - Reference:
      - commands.md
      - glossary.md
      - file-formats.md
      - model-files.md
      - methods/model-format.md
      - plugins.md
      - api.md
  - Development:
      - architecture.md
      - writing-docs.md
