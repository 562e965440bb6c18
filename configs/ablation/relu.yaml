model: {activation: relu}
