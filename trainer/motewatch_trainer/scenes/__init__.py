"""Generated video with exact labels, for training, the demo and the tests. Needs no PyTorch."""
