loss:
  name: mse
