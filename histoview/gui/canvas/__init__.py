"""The slide on screen: rasters in napari layers, lines and labels on a glass above them."""
