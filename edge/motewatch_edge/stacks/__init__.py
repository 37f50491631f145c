"""From a run of frames to what a model sees."""
