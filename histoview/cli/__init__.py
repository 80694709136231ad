"""The command line: a thin layer over the steps in `histoview.workflows`."""
