"""Outlines: their geometry, their classes and their file formats."""
