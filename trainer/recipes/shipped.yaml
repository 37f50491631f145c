# The shipped model. docs/models.md gives the command.
licences: [CC0]
# far-forest shows walkers and insects that have no labels, and training on it would teach the model to miss them.
validation_sites: [forest-line, far-forest, corridor, hall, highway-1]
batch: 256
max_steps: 100000
max_minutes: 15
learning_rate: 0.005
reuse: 16
pool: 400000
threshold: 0.6
validations: 1
