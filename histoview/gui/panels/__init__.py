"""Widgets that take a workspace, and sit in the app or in a dock of plain napari."""
