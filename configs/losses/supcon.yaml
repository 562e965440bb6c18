loss:
  name: listnet
  supcon: {weight: 0.1, temperature: 0.1, scope: query}
