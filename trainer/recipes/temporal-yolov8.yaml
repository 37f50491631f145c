# The settings of the Temporal-YOLOv8 paper, for any of its variants. They need a large GPU.
weights: yolov8m
epochs: 70
# Cells of 420, 750 and 1920 px, rounded up to the network's stride.
size: 2688
batch: 2
pool_mb: 16384
