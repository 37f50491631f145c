about: Plain YOLOv8 on aerial stills, at three sizes of picture.
paper:
  title: Enhanced Detection of Tiny Objects in Aerial Images
  metric: ap50
  data: five classes of DOTA
variants:
  low: {variant: moonnet, size: 640, paper: 0.621}
  middle: {variant: moonnet, size: 800, paper: 0.665}
  high: {variant: moonnet, size: 928, paper: 0.696}
settings: {attention: none, weights: yolov8n-obb, size: 640}
budget: {epochs: 50}
seeds: 3
metric: ap50
latency_wh: [1024, 1024]
