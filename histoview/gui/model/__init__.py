"""What the window shows, as plain objects that widgets observe. Nothing here draws."""
