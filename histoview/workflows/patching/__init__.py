"""From slides to patches: the partition, the sample, and features."""
