"""From a model or its results, and labels, to scores and a report."""
