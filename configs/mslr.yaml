# One fold of MSLR-WEB10K, unpacked under data/. For MSLR-WEB30K, change the folder's name.
# All five folds: ltr compare --config configs/mslr.yaml --data data/MSLR-WEB10K
data:
  train: ../data/MSLR-WEB10K/Fold1/train.txt
  valid: ../data/MSLR-WEB10K/Fold1/vali.txt
  test: ../data/MSLR-WEB10K/Fold1/test.txt
metrics: [ndcg@5, ndcg@10, ndcg@1]
convention: lightgbm
