about: What each part of Temporal-YOLOv8 is worth, and mote beside it.
paper:
  title: Toward Versatile Small Object Detection with Temporal-YOLOv8
  metric: lenient_ap
  data: Nano-VID, which is private
variants:
  t-yolo: {paper: 0.839}
  crop-mosaic: {paper: 0.837}
  manyframe: {paper: 0.781}
  # Smaller pictures, and more of them: as many pixels a step as the others get.
  no-mosaic: {paper: 0.770, size: 1920, batch: 4}
  color-t-yolo: {paper: 0.743}
  no-bbox-clip: {paper: 0.673}
  singleframe: {paper: 0.583}
  default-yolo: {paper: 0.465}
  mote: {as_is: true}
settings: {weights: yolov8m, scale: m, size: 2688, batch: 2}
budget: {epochs: 70}
seeds: 3
