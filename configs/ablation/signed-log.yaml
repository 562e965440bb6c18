model: {transform: log}
