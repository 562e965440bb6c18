loss:
  name: approx_ndcg
