"""Reading slides: pixels, resolution, tissue and the patch grid."""
