"""The segmenter: a map of several tissue classes, and their areas."""
