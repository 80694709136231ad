"""The command that scores slides with a model."""

from typing import Annotated

import typer

import histoview as hv
from histoview.cli import options
from histoview.cli.console import finish, shown_progress, table

commands = typer.Typer()


@commands.command()
def predict(
    model: options.ModelPath,
    slides: options.Slides,
    out: options.OutFolder,
    precision: options.Precision = "auto",
    group: Annotated[str | None, typer.Option(help="Classifier: choose among this group's diagnoses.")] = None,
    sensitivity: options.Sensitivity = None,
    each_expert: Annotated[bool, typer.Option("--each-expert", help="Detector: keep each expert's map.")] = False,
    slide_mpp: options.SlideMpp = None,
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
    seed: options.Seed = None,
    as_json: options.Json = False,
) -> None:
    """Score slides, or for a classifier their feature files. `histoview DIR` then shows the heatmaps."""
    from histoview.workflows.interface.registry import kind_named

    cases, paths = options.studies_apart(slides, slide_mpp)
    file = hv.ModelFile(model)
    kind = kind_named(file.kind)
    cases += kind.inputs(file, paths, slide_mpp)
    compute = hv.Compute(device, precision, scheduler)
    with shown_progress() as progress:
        done = hv.predict(
            model,
            cases,
            out,
            compute=compute,
            group=group,
            sensitivity=sensitivity,
            each_expert=each_expert,
            progress=progress,
        )
    summaries = done.results.values()
    listing = [
        {"slide": s.name, "status": s.status, "label": s.label, "probability": s.probability, "call": s.call}
        | s.measures
        | {"unscored": s.unscored, "unfamiliar": s.unfamiliar}
        for s in summaries
    ]
    rows = [(s.name, s.call, s.shown_probability, s.causes) for s in summaries]
    caveats = dict.fromkeys(text for s in summaries for text in kind.caveats(s))
    lines = [*table(("slide", "call", "probability", ""), rows), *caveats, f"Wrote {out / 'slides.csv'}"]
    finish(as_json, {"out": out, "slides": listing}, lines, done.problems)
