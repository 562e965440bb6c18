# The recipe of Qin et al. (ICLR 2021): signed log, input noise, self-attention and a latent cross.
# Not measured here. Its sizes are a starting point for `ltr tune`, and are not the paper's.
data:
  train: ../data/MSLR-WEB30K/Fold1/train.txt
  valid: ../data/MSLR-WEB30K/Fold1/vali.txt
  test: ../data/MSLR-WEB30K/Fold1/test.txt
model:
  type: attention
  attention: {layers: 3, heads: 4, width: 128}
  hidden: [768, 768, 768]
  transform: log
  noise: 0.5
  dropout: 0.2
loss: {name: listnet, target: label}
train: {epochs: 100, batch_size: 128, lr: 0.001, warmup_steps: 500}
metrics: [ndcg@5, ndcg@10, ndcg@1]
convention: lightgbm
