# A linear ListNet, which is the model of the original paper.
model: {hidden: [], transform: standard}
loss: {name: listnet}
