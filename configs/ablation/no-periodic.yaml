model: {frequencies: []}
