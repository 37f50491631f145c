"""Labelled footage on disk and in memory."""
