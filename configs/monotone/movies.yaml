model:
  monotone:
    bm25_title: increasing
    qcov_title: increasing
    title_cov: increasing
    bm25_overview: increasing
    qcov_overview: increasing
    bm25_tags: increasing
    qcov_tags: increasing
    bm25_actors: increasing
    qcov_actors: increasing
    bm25_characters: increasing
    qcov_characters: increasing
    votes: increasing
    rating: increasing
    popularity: increasing
