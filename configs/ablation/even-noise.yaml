model: {adaptive_noise: false}
