# The YOLO peers of the side-by-side benchmark, in a quarter of an hour of one core each.
# They train on more real clips than the shipped model may.
unused_sites: [far-forest, panning-11, panning-12]
validation_sites: [forest-line, hall]
weights: none
size: 192
batch: 4
max_steps: 4000
workers: 0
validations: 1
