"""Studies: many training runs on Ray, compared or searched."""
