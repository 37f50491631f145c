"""From the sites' streams into the store."""
