loss:
  name: listnet
  label_temperature: 1.0
