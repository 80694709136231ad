"""The classifier on real patients: five folds of the TCGA lung and kidney bags, through the commands."""

import json
import tempfile
from pathlib import Path

from tests.benchmarks.harness import MAKE_SLIDES, composed, histoview, print_header, print_row


def main():
    print_header("Organ", "Slides", "Slide AUC", "Balanced accuracy", "Unfamiliar", "Seconds")
    for organ in ("lung", "kidney"):
        cohort = composed(
            "tcga", f"tcga-{organ}", "--archive", MAKE_SLIDES.parents[1] / "data" / "tcga" / f"{organ}.zip"
        )
        with tempfile.TemporaryDirectory() as name:
            study = Path(name, "study")
            histoview(
                "init",
                study,
                "--features",
                cohort / "features",
                "--labels",
                cohort / "clinical.csv",
                "--label-column",
                "oncotree_code",
            )
            run = histoview("cross-validate", "classifier", study, "--out", Path(name, "folds"), "--json")
        scores = json.loads(run.output)
        figures = (f"{scores[key]:.3f}" for key in ("slide_auc", "balanced_accuracy"))
        print_row(organ, scores["counts"]["judged"], *figures, scores["counts"]["unfamiliar"], f"{run.seconds:.0f}")


if __name__ == "__main__":
    main()
