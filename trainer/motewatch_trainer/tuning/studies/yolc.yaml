about: YOLC, plain and with attention under each gate.
paper:
  title: Enhanced Detection of Tiny Objects in Aerial Images
  metric: ap50
  data: VisDrone
variants:
  yolc: {paper: 0.516}
  sigmoid: {variant: yolc-moonnet, gate: sigmoid, paper: 0.530}
  tanh: {variant: yolc-moonnet, gate: tanh, paper: 0.550}
settings: {scale: x}
budget: {epochs: 50}
seeds: 3
metric: ap50
latency_wh: [1024, 1024]
