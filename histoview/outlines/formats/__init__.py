"""One module for each outline file format. The entry point group `histoview.outline_formats` lists them."""
