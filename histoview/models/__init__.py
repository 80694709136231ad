"""The model file, and what every kind of model shares."""
