loss:
  name: lambdarank
