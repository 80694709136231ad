"""The command that searches a study for tissue like a given patch."""

from typing import Annotated

import typer

import histoview as hv
from histoview.cli import options
from histoview.cli.console import finish, shown_progress, table

commands = typer.Typer()


@commands.command()
def similar(
    folder: options.StudyFolder,
    slide: Annotated[str, typer.Argument(metavar="SLIDE_NAME", help="A slide's name in the study.")],
    x: Annotated[float, typer.Argument(metavar="X", help="A point in the patch, in level-0 pixels.")],
    y: Annotated[float, typer.Argument(metavar="Y")],
    top: Annotated[int, typer.Option(min=1, help="How many patches to list.")] = 20,
    device: options.Device = "auto",
    seed: options.Seed = None,
    as_json: options.Json = False,
) -> None:
    """List the patches on other slides that are most like the one at X Y, and the slides most like this one."""
    with shown_progress() as progress:
        found = hv.find_similar(
            hv.Study.open(folder), slide, x, y, top=top, compute=hv.Compute(device), progress=progress
        )
    lines = [
        f"Patches, by the features of {found.features}:",
        *table(("slide", "x", "y", "score"), [(m.slide, str(m.x), str(m.y), m.score) for m in found.matches]),
        f"\nSlides most like {slide}:",
        *table(("slide", "label", "score"), [(m.slide, m.label, m.score) for m in found.slides]),
    ]
    finish(
        as_json, {"matches": found.matches, "slides": found.slides, "features": found.features}, lines, found.problems
    )
