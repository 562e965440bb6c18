# The default model on the generated example data.
data:
  train: ../data/train.txt
  valid: ../data/valid.txt
  test: ../data/test.txt
