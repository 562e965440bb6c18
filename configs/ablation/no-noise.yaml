model: {noise: 0}
