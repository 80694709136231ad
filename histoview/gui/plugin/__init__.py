"""What histoview contributes to plain napari; see napari.yaml."""
