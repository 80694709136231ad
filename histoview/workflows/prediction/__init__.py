"""The step `predict`, its results and its files."""
