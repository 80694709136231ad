"""The steps that train a detector, a classifier or an encoder."""
