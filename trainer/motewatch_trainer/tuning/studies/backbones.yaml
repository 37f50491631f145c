about: The plain backbone, and six designs of attention with each of two gates.
paper:
  title: Enhanced Detection of Tiny Objects in Aerial Images
  metric: ap50
  data: five classes of DOTA
variants:
  plain: {variant: moonnet, attention: none, paper: 0.486}
  design-1-sigmoid: {variant: moonnet, attention: 1, gate: sigmoid, paper: 0.491}
  design-1-tanh: {variant: moonnet, attention: 1, gate: tanh, paper: 0.471}
  design-2-sigmoid: {variant: moonnet, attention: 2, gate: sigmoid, paper: 0.489}
  design-2-tanh: {variant: moonnet, attention: 2, gate: tanh, paper: 0.467}
  design-3-sigmoid: {variant: moonnet, attention: 3, gate: sigmoid, paper: 0.503}
  design-3-tanh: {variant: moonnet, attention: 3, gate: tanh, paper: 0.490}
  design-4-sigmoid: {variant: moonnet, attention: 4, gate: sigmoid, paper: 0.483}
  design-4-tanh: {variant: moonnet, attention: 4, gate: tanh, paper: 0.473}
  design-5-sigmoid: {variant: moonnet, attention: 5, gate: sigmoid, paper: 0.483}
  design-5-tanh: {variant: moonnet, attention: 5, gate: tanh, paper: 0.472}
  design-6-sigmoid: {variant: moonnet, attention: 6, gate: sigmoid, paper: 0.485}
  design-6-tanh: {variant: moonnet, attention: 6, gate: tanh, paper: 0.471}
# The paper's text starts these from yolov8n-obb, but its authors' code starts them from scratch.
settings: {size: 640}
budget: {epochs: 50}
seeds: 3
metric: ap50
latency_wh: [1024, 1024]
