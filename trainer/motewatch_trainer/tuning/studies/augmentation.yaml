about: Plain YOLOv8 on aerial stills, with each of three packages of augmentation.
paper:
  title: Enhanced Detection of Tiny Objects in Aerial Images
  metric: ap50
  data: five classes of DOTA
variants:
  default: {variant: moonnet, augmentation: default, paper: 0.621}
  geometric: {variant: moonnet, augmentation: geometric, paper: 0.604}
  colour: {variant: moonnet, augmentation: colour, paper: 0.616}
settings: {attention: none, weights: yolov8n-obb, size: 640}
budget: {epochs: 50}
seeds: 3
metric: ap50
latency_wh: [1024, 1024]
