"""The Partition tab: the tissue, and the sets A, B and C."""
