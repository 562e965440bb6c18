model: {relative: false}
