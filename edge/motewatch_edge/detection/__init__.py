"""From frames to tracked detections."""
