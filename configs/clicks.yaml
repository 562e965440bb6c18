# Clicks from the generated shop table, corrected for the position at which each row was shown.
data:
  train: ../data/shop.csv
  label: click
  position: position
  ignore: [old_score]
