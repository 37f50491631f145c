"""One camera: its settings, its connection and its health."""
