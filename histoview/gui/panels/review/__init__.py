"""The Review panel: what a model found on the slide, and what the pathologist makes of it."""
