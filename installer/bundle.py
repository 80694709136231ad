"""A folder of wheels and weights, for a machine with no network."""

import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

from installer.environment import ROOT, Environment, SetupError, copy_installer, say

WEIGHTS = ("timm/resnet18.tv_in1k", "timm/densenet121.tv_in1k")
"""The repositories of the built-in encoders."""

_MADE_FOR = "made-for.txt"
_DOWNLOAD = "import huggingface_hub as hub, sys; print(hub.hf_hub_download(sys.argv[1], 'model.safetensors'))"
_SUPPLIED = "from histoview.encoders.download import supplied_folder; import sys; print(supplied_folder(sys.argv[1]))"


def bundle(folder: Path) -> None:
    """Gather all that `install` needs, for machines with the same system and Python version as this one."""
    if not (ROOT / "pyproject.toml").exists():
        raise SetupError("Make the bundle with the installer of a checkout.")
    if folder.exists() and any(folder.iterdir()):
        raise SetupError(f"{folder} is not empty. Give the bundle a new or empty folder.")
    say(f"Gathering wheels and weights for {_machine()}. This takes a few minutes.")
    with tempfile.TemporaryDirectory() as scratch:
        tools = Environment(Path(scratch))
        tools.create()
        tools.install("huggingface-hub")
        for repository in WEIGHTS:
            fetched = tools.ask("-c", _DOWNLOAD, repository)
            if not fetched:
                raise SetupError(f"Could not download {repository} from Hugging Face. Check the network.")
            _copy(Path(fetched), folder / "weights" / repository)
        tools.pip_pinned("wheel", "--wheel-dir", folder / "wheels", f"{ROOT}[cluster]")
    copy_installer(folder)
    (folder / _MADE_FOR).write_text(_machine(), encoding="utf-8")
    say(f"Copy {folder} to the other machine, and in it run: python3 installer/run.py install")


def is_bundle(folder: Path) -> bool:
    return (folder / _MADE_FOR).is_file()


def install_from(folder: Path, environment: Environment) -> None:
    made_for = (folder / _MADE_FOR).read_text(encoding="utf-8")
    if made_for != _machine():
        raise SetupError(f"This bundle is for {made_for}, and this is {_machine()}. Use that Python, or a new bundle.")
    wheels = folder / "wheels"
    own = next(wheels.glob("histoview-*.whl"), None)
    offline = ("--quiet", "--no-compile", "--no-index", "--upgrade", "--upgrade-strategy=eager")
    if not own or not environment.pip("install", *offline, "--find-links", wheels, f"{own}[cluster]"):
        raise SetupError(f"Could not install the wheels in {folder}. Copy the whole bundle again.")
    environment.replace(own)
    for weights in (folder / "weights").glob("*/*/*"):
        supplied = environment.ask("-c", _SUPPLIED, weights.parent.relative_to(folder / "weights").as_posix())
        if not supplied:
            raise SetupError("histoview was installed, but does not start. Run `uninstall`, and install it again.")
        _copy(weights, Path(supplied))


def _copy(file: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    partial = Path(shutil.copyfile(file, folder / f"{file.name}.partial"))
    partial.replace(folder / file.name)


def _machine() -> str:
    system, *_, processor = sysconfig.get_platform().split("-")
    return f"Python {sys.version_info.major}.{sys.version_info.minor} on {system} {processor}"
