# Graded rows of the generated shop table. Its other columns are found by their names.
data:
  train: ../data/shop.csv
  ignore: [old_score, day]
