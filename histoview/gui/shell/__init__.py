"""The window around the canvas: commands, menus, dialogs and what is remembered."""
