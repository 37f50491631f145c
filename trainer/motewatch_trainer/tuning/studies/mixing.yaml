about: Your own data, against public data, and against an 80/20 draw from both. Give --data twice or more, your own first.
variants:
  own: {variant: t-yolo, public_share: 0}
  public: {variant: t-yolo, public_share: 1}
  mixed: {variant: t-yolo, public_share: 0.2}
public_frames: 2500
settings: {weights: yolov8m, scale: m, size: 2688, batch: 2}
budget: {epochs: 70}
seeds: 3
