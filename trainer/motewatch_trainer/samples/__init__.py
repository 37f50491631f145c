"""From footage and scenes to training batches."""
