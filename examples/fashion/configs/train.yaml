hidden: 64
epochs: 3
batch: 128
seed: 0
