model: {members: 1}
