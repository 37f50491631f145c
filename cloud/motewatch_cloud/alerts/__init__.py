"""Telling other systems of events and of changes in health."""
