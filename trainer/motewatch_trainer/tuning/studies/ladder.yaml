about: From plain YOLOv8 to MoonNet, one change at a time.
paper:
  title: Enhanced Detection of Tiny Objects in Aerial Images
  metric: ap50
  data: five classes of DOTA
variants:
  plain: {variant: moonnet, size: 640, augmentation: none, attention: none, paper: 0.491}
  larger: {variant: moonnet, size: 928, augmentation: none, attention: none, paper: 0.596}
  augmented: {variant: moonnet, size: 928, augmentation: default, attention: none, paper: 0.664}
  moonnet: {size: 928, augmentation: default, attention: 3, paper: 0.667}
settings: {size: 640}
budget: {epochs: 150}
seeds: 3
metric: ap50
latency_wh: [1024, 1024]
