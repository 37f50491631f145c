"""YOLC: a centre-heatmap detector on HRNet, for crowded aerial stills."""
