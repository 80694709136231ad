"""Progress, cancelling and worker processes."""
