# The YOLO peers of the side-by-side benchmark. They train on more real clips than the shipped model may.
unused_sites: [far-forest, panning-11, panning-12]
validation_sites: [forest-line, hall]
weights: none
size: 512
batch: 32
max_steps: 12000
pool_mb: 8192
validations: 1
