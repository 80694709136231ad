"""Setting histoview up on a machine that has only Python. Standard library only."""
