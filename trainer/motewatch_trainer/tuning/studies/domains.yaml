about: One model for all domains, against a model for each.
variants:
  diverse: {variant: t-yolo}
  specific: {variant: t-yolo, each_domain: true}
settings: {weights: yolov8m, scale: m, size: 2688, batch: 2}
budget: {epochs: 70}
seeds: 3
