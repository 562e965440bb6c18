site_name: ltr
site_description: Neural rankers with listwise losses, from a raw table to ONNX.
site_dir: build/site
strict: true
theme: {name: readthedocs, highlightjs: false}
validation: {omitted_files: warn, anchors: warn, unrecognized_links: warn}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options: {show_root_heading: true, show_root_full_path: false, show_source: false, members_order: source}
nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - How to:
      - Run a LETOR benchmark: how-to/letor.md
      - Rank products for a search: how-to/product-search.md
      - Launch from a click log: how-to/launch.md
      - Rerank for a recommender: how-to/recommender.md
      - Use your own loss, model or metric: how-to/own-parts.md
      - Come from LightGBM: lightgbm.md
  - Reference:
      - formats.md
      - data.md
      - columns.md
      - pretrained.md
      - labels.md
      - training.md
      - losses.md
      - metrics.md
      - experiments.md
      - explaining.md
      - serving.md
      - python.md
      - scaling.md
      - config.md
      - api.md
      - glossary.md
  - Figures:
      - quality.md
      - benchmarks.md
  - Architecture: architecture.md
