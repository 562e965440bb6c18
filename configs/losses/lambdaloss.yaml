loss:
  name: lambdaloss
