data:
  train:
  - ../rows.csv
  valid: []
  test: []
  valid_fraction: 0.2
  split_seed: 0
  split_group: null
  split_time: null
  query: null
  label: null
  doc: null
  weight: null
  position: position
  propensity: null
  min_propensity: 0.05
  preferences: null
  label_file: null
  features: []
  categorical: []
  ignore: []
  allow_leaks: []
  grades: {}
  lower_is_better: false
  decimal: auto
model:
  type: attention
  hidden:
  - 4
  - 4
  members: 2
  activation: silu
  transform: quantile
  frequencies:
  - 1.0
  relative: true
  embedding: 2
  mute: true
  dropout: 0.0
  noise: 0.7
  attention:
    layers: 1
    heads: 2
    width: 4
loss:
  name: listnet
  weight: 1.0
  plus: []
  supcon: null
  target: ndcg
  label_temperature: 1.0
  smoothing: 0.0
sampling:
  negatives_per_positive: null
  max_docs: 4096
train:
  epochs: 3
  batch_size: 4
  accumulate: 1
  lr: 0.05
  weight_decay: 0.0
  warmup_steps: 0
  schedule: cosine
  clip_norm: 1.0
  averaging: 2.0
  patience: 10
  seed: 0
  device: auto
  precision: fp32
  init: null
  refit: false
  detect_anomaly: false
metrics:
- ndcg@10
- ndcg@5
- ndcg@1
convention: default
