repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff, mypy and import-linter
        entry: python tasks.py lint
        language: system
        pass_filenames: false
        types: [python]
