loss:
  name: ranknet
