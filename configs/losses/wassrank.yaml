loss:
  name: wassrank
