# YOLC in about ten minutes of one core: the smallest HRNet, small crops, and an optimiser that starts quickly.
scale: n
size: 128
batch: 8
max_steps: 4000
optimiser: adamw
learning_rate: 0.004
warm_up_steps: 100
weight_decay: 0.03
max_gradient: 5
reuse: 8
validations: 1
