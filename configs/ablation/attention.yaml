model: {type: attention}
