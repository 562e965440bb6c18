data:
  train:
  - ../tags.csv
  valid:
  - ../tags-valid.csv
  test: []
  valid_fraction: 0.2
  split_seed: 0
  split_group: null
  split_time: null
  query: null
  label: null
  doc: null
  weight: null
  position: null
  propensity: null
  min_propensity: 0.05
  preferences: null
  label_file: null
  features: []
  categorical:
  - tag
  ignore: []
  allow_leaks: []
  grades: {}
  lower_is_better: false
  decimal: auto
model:
  type: mlp
  hidden:
  - 4
  members: 2
  activation: relu
  transform: quantile
  frequencies: []
  relative: false
  embedding: 2
  mute: true
  dropout: 0.1
  noise: 0.7
  attention:
    layers: 1
    heads: 2
    width: 32
loss:
  name: listnet
  weight: 1.0
  plus: []
  supcon:
    weight: 0.1
    temperature: 0.1
    scope: memory
    tolerance: 0.0
    anchors: 16
    dimensions: 2
    memory: 8
  target: ndcg
  label_temperature: 1.0
  smoothing: 0.0
sampling:
  negatives_per_positive: null
  max_docs: 4096
train:
  epochs: 4
  batch_size: 4
  accumulate: 1
  lr: 0.1
  weight_decay: 0.0
  warmup_steps: 12
  schedule: cosine
  clip_norm: 1.0
  averaging: 2.0
  patience: 10
  seed: 0
  device: auto
  precision: fp32
  init: null
  refit: true
  detect_anomaly: false
metrics:
- ndcg@10
- ndcg@5
- ndcg@1
convention: default
