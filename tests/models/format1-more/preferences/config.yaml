data:
  train:
  - ../letor.txt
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
  position: null
  propensity: null
  min_propensity: 0.05
  preferences: ../pairs.csv
  label_file: null
  features: []
  categorical: []
  ignore: []
  allow_leaks: []
  grades: {}
  lower_is_better: false
  decimal: auto
model:
  type: mlp
  hidden: []
  members: 1
  activation: relu
  transform: log
  frequencies: []
  relative: false
  embedding: 8
  mute: true
  dropout: 0.0
  noise: 0.7
  attention:
    layers: 1
    heads: 2
    width: 32
loss:
  name: listmle
  weight: 1.0
  plus: []
  supcon: null
  normalize: true
  ties: random
  top_k: null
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
- pair_accuracy
convention: default
