loss:
  name: bce
