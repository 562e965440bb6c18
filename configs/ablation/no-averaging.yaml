train: {averaging: 0}
