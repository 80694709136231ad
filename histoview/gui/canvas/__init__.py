"""The slide on screen: rasters in napari layers, lines and labels in a vector layer above them."""
