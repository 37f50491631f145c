"""Keeping each record until the aggregator has confirmed it."""
