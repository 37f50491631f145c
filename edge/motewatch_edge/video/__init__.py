"""Frames in from files, folders and cameras, and video out."""
