model: {dropout: 0}
