# `make docs` builds the manual into site/. Neither the build nor the pages use the network.
site_name: irtsim
site_description: IRT simulation studies in which every cell has the reliability that it claims
use_directory_urls: false # so that site/index.html opens without a server
exclude_docs: /site/
watch: [README.md, irtsim]
hooks: [docs/site/pages.py, docs/site/options.py]

theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]

nav:
  - Home: index.md
  - Start:
      - Tutorial: tutorial.md
      - Gallery: gallery.md
      - Glossary: glossary.md
      - For R users: r.md
      - Coming from IRTsimrel: from-irtsimrel.md
  - Studies:
      - Study file: study-file.md
      - Scenarios: scenarios.md
      - Analyses: analyses.md
      - Report: report.md
      - Outputs: outputs.md
      - Rerunning a study: reruns.md
      - Clusters: clusters.md
  - Library:
      - Overview: library.md
      - Item tables: item-tables.md
      - Fitting: fitting.md
      - API reference: api.md
  - Background:
      - Method and presets: method.md
      - Replication: replication.md
      - Performance: performance.md
      - Architecture: architecture.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/site/docstrings.py]
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_", "!^artist$"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
