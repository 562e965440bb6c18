loss:
  name: listmle
  ties: random
