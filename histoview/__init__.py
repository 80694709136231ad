"""View whole-slide images, train models on them, and review what the models find."""
