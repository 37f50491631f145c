"""Results as text and as video."""
