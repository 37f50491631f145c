# The shipped model's data and length, as one run. docs/models.md gives the command.
licences: [CC0]
# far-forest shows walkers and insects that have no labels, and training on it would teach the model to miss them.
validation_sites: [forest-line, far-forest, corridor, hall, highway-1]
max_steps: 82000
reuse: 10
pool: 60000
workers: 1
mine_with: edge/motewatch_edge/detection/mote.onnx
threshold: 0.6
validations: 1
