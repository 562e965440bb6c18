loss:
  name: listmle
  ties: partial
