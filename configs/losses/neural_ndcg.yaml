loss:
  name: neural_ndcg
