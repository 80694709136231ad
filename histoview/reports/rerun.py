"""What a report says so that it can be made again: commands, settings and versions."""

import platform
import shlex
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path, PureWindowsPath
from typing import Any

from histoview.classifier import recipe as classifier
from histoview.classifier.model import ClassifierCard
from histoview.detector import recipe as detector
from histoview.encoders.catalog import encoder_names
from histoview.encoders.compute import Compute
from histoview.encoders.encoder import Encoder
from histoview.files import fingerprint
from histoview.models.model_file import Card, ModelFile
from histoview.reports.page import Section, Table, Text
from histoview.study.leakage import slides_seen
from histoview.study.models import models_of
from histoview.study.study import Study
from histoview.workflows.evaluation.ground_truth import card_of

_ENCODER_FILE = "PATH_OF_THE_ENCODER"
_PACKAGES = ("histoview", "torch", "timm", "openvino", "scikit-learn", "numpy", "openslide-python", "shapely")


def command(words: Sequence[str], out: Path | str, options: Sequence[str], compute: Compute) -> str:
    """A report is passed on, so its commands give no folders: they run where the study and the model are."""
    chosen = {"--device": compute.device, "--precision": compute.precision}
    more = [word for option in chosen.items() if option[1] != "auto" for word in option]
    return shlex.join(["histoview", *words, "--out", Path(out).name, *options, *more])


def recipe_options(recipe: detector.Recipe | classifier.Recipe) -> list[str]:
    """The options that give this recipe, as far as the command line has any."""
    options = ["--recipe", recipe.name]
    if isinstance(recipe, detector.Recipe) and recipe.sensitivity:
        options += ["--sensitivity", str(recipe.sensitivity)]
    if isinstance(recipe, classifier.Recipe) and (named := classifier.RECIPES.get(recipe.name)):
        for field in ("encoder", "pooling", "epochs"):
            if (value := getattr(recipe, field)) != getattr(named, field):
                options += [f"--{field}", _short(value)]
        if recipe.mosaic != named.mosaic:
            options += (
                ["--mosaic", "--cellularity", str(recipe.mosaic.cellularity)] if recipe.mosaic else ["--no-mosaic"]
            )
    return options


def evaluation_commands(
    model: ModelFile, study: Study, out: Path, options: Sequence[str], compute: Compute
) -> list[str]:
    """With the training too, if the model is of this study."""
    card, commands = card_of(model), []
    if slides_seen(model, study.cases):
        recipe = card.recipe
        if isinstance(card, ClassifierCard) and card.has_encoder:
            recipe = recipe.model_copy(update={"encoder": _encoder_option(model, study)})
        training = [*recipe_options(recipe), "--seed", str(card.seed)]
        commands.append(
            command(["train", model.kind, study.folder.name], model.path, training, Compute(compute.device))
        )
    return [*commands, command(["evaluate", _from_study(model.path, study), study.folder.name], out, options, compute)]


def _from_study(model: Path, study: Study) -> str:
    return model.relative_to(study.folder.parent).as_posix() if model.is_relative_to(study.folder) else model.name


def _short(value: object) -> str:
    """A recipe may give its encoder as a path, written on any system."""
    path = PureWindowsPath(str(value))
    return path.name if path.root or path.parts[:1] == ("..",) else str(value)


def _encoder_option(model: ModelFile, study: Study) -> str:
    """What `--encoder` was. A card has the network's name alone, which for timm means another preprocessing."""
    card = model.card(ClassifierCard)
    own, trained_on = card.encoder, tuple(seen.passed_on() for seen in card.seen[:-1])
    if trained_on:
        key = Encoder.inside(model).key
        alike = (each for each in models_of(study) if tuple(s.passed_on() for s in each.card(Card).seen) == trained_on)
        return next((_from_study(each.path, study) for each in alike if Encoder.inside(each).key == key), _ENCODER_FILE)
    if not own.final_activation:  # KimiaNet
        return _ENCODER_FILE
    short, whole_patch = own.name.removesuffix(".tv_in1k"), own.input_size in (None, card.recipe.smallest_input)
    return short if whole_patch and short in encoder_names() else own.name


def rerun(study: Study, models: Sequence[ModelFile], commands: Sequence[str]) -> Section:
    card = card_of(models[0])
    numbers: dict[str, int] = {}  # not IDs, which a reader could guess at and test against the digest
    slides = [(r.identity, r.label, numbers.setdefault(r.person, len(numbers)), r.split) for r in study.settings.slides]
    cohort = fingerprint(slides, [case.outlines_stamp() for case in study.cases])
    settings = [
        ("Model" if len(models) == 1 else "Models", ", ".join(f"{m.path.name} ({m.digest})" for m in models)),
        ("Cohort", f"{cohort}: a digest of the slides, labels, patients, split and outlines"),
        ("Encoder", card.encoder.name or "imported features"),
        ("Seeds", f"training {card.seed}, split {study.settings.split_seed}"),
    ]
    if card.encoder.architecture:
        grid = f"{card.patches.size} px at {card.patches.mpp:g} µm/px, tissue sensitivity {card.tissue_sensitivity:g}"
        settings.append(("Patches", grid))
    recipe = card.recipe.model_dump(mode="json")
    nested = {name: its for name, its in recipe.items() if isinstance(its, dict)}
    settings.append(("Recipe", _listed({name: value for name, value in recipe.items() if name not in nested})))
    settings += [(f"Recipe: {name}", _listed(its)) for name, its in nested.items()]
    versions = {name: version(name) for name in _PACKAGES} | {"Python": platform.python_version()}
    settings.append(("Versions", f"{_listed(versions)}; {platform.system()} on {platform.machine()}"))
    return Section(
        "To run it again",
        [
            Text("Folders are left out: add them where they differ."),
            *(Text(each, "code") for each in commands),
            Table("", (), settings, labels=2),
        ],
    )


def _listed(fields: Mapping[str, Any]) -> str:
    def shown(value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return " ".join(value) or "none" if isinstance(value, list) else "none" if value is None else _short(value)

    return ", ".join(f"{name.replace('_', ' ')} {shown(value)}" for name, value in fields.items())
