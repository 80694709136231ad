"""Every speed benchmark beside its baseline, one after another. It prints the tables of docs/speed.md.

Further arguments, such as --lazyslide PYTHON or --avx2, go to tests.benchmarks.inference.
"""

import subprocess
import sys

from tests.benchmarks.harness import DATA, MAKE_SLIDES, composed

if __name__ == "__main__":
    model = DATA / "lymph-detector.hvm"
    slides = [composed("large", "large.tif"), composed("large", "aperio.svs", "--style", "aperio")]
    for name, *words in (
        ["accuracy", "--model", model],
        ["inference", "--model", model, *sys.argv[1:]],
        ["training"],
        ["sampling"],
        ["classifier"],
        ["viewer", *slides, "--outlines", MAKE_SLIDES.parents[1] / "data" / "camelyon16" / "outlines.zip"],
        ["workbench"],
        ["outlines"],
    ):
        subprocess.run([sys.executable, "-m", f"tests.benchmarks.{name}", *words], check=True)
