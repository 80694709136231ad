"""Colours, icons and the small widgets that keep panels alike."""
