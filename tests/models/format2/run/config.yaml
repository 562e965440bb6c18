data:
  train:
  - ../rows.csv
  valid: []
  test: []
  valid_fraction: 0.2
  split_seed: 0
  split_group: auto
  split_time: null
  shared_ids: auto
  allow_overlap: false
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
  categorical: []
  query_text: auto
  text: []
  tags: []
  vectors: []
  times: []
  ignore: []
  allow_leaks: []
  grades: {}
  lower_is_better: false
  encoding: utf-8
  decimal: auto
model:
  type: mlp
  hidden:
  - 8
  members: 2
  activation: relu
  transform: quantile
  frequencies:
  - 1.0
  relative: true
  embedding: 2
  mute: true
  records: true
  dropout: 0.0
  noise: 0.7
  adaptive_noise: true
  attention:
    layers: 1
    heads: 2
    width: 32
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
  epochs: 2
  batch_size: 4
  accumulate: 1
  lr: 0.003
  weight_decay: 0.0
  warmup_steps: 1
  schedule: cosine
  clip_norm: 1.0
  averaging: 2.0
  patience: 10
  seed: 0
  device: cpu
  precision: fp32
  init: null
  refit: false
  detect_anomaly: false
metrics:
- ndcg@10
- ndcg@5
- ndcg@1
convention: default
