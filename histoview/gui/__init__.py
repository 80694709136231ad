"""The app and the napari plugin: the only place with Qt."""
