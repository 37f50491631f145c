"""Which detections are the same object, and which objects are real."""
