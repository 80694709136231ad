"""Sample data that needs no download."""

from histoview.files import user_folder
from histoview.gui.plugin.outline_layers import read_layers
from histoview.gui.plugin.slide_reader import LayerData, read_slide
from histoview.outlines.writing import write_outlines
from histoview.synthetic.slides import draw_slide


def synthetic_slide() -> list[LayerData]:
    """Written to the cache as files, so that histoview's docks can open it as they do any slide."""
    path = user_folder("cache") / "sample" / "synthetic_slide.tif"
    outlines = path.with_suffix(".geojson")
    if not (path.exists() and outlines.exists()):
        drawn = draw_slide()
        drawn.save(path)
        write_outlines(outlines, drawn.outlines)
    return [*read_slide(str(path)), *read_layers(str(outlines))]
