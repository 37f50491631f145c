licences: [CC0]
validation_sites: [bare-tree, forest-line, far-forest, corridor, hall, highway-1]
size: 128
batch: 384
reuse: 10
pool: 250000
learning_rate: 0.004
max_steps: 100000
