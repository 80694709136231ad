"""Active learning: previewing what corrections teach, and choosing what to label next."""
