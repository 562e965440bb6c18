model: {transform: standard}
