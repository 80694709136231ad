"""Measuring models against a study's ground truth."""
