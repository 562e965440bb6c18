model: {mute: false}
