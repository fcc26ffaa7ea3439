site_name: Gambol
site_description: Train agents for games and simulations.
site_dir: build/site
use_directory_urls: false  # So that a path in HTML holds in the site, and the pages open from a folder.
strict: true
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}
exclude_docs: |
  /*.py
  __pycache__/
hooks: [docs/site_hooks.py]
extra_css: [site.css]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: teal}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal}

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_section_style: list
            heading_level: 3
            members_order: source
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Home: README.md
  - getting-started.md
  - Unity:
      - unity.md
      - coming-from-ml-agents.md
      - unity-reference.md
      - unity-python.md
  - Godot:
      - godot.md
      - The example game: examples/godot/README.md
      - godot-reference.md
  - Gymnasium and robots:
      - gymnasium.md
      - coming-from-sb3.md
      - environments.md
      - python.md
      - robotics.md
  - Training well:
      - designing.md
      - auto.md
      - not-learning.md
      - metrics.md
      - runs.md
      - changing-the-game.md
      - shipping.md
      - speed.md
  - Going further:
      - algorithms.md
      - networks.md
      - curricula.md
      - imitation.md
      - teams.md
      - experiments.md
      - arenas.md
  - Extending:
      - extending.md
      - architecture.md
      - kernels.md
      - CONTRIBUTING.md
  - Reference:
      - glossary.md
      - configuration.md
      - settings.md
      - api.md
      - benchmarks.md
