"""`histoview compare` on the breast cohort: python -m tests.benchmarks.comparison [SEEDS [VARIANT...]]

The defaults follow this table, so it leaves the test patients alone. A third of the others take their place.
"""

import json
import shutil
import sys
from pathlib import Path

from histoview.files import write_csv
from tests.benchmarks.harness import COHORTS, DATA, composed, histoview, print_header, print_row, rows_of

MEASURES = {"patch_auc": ".3f", "slide_auc": ".3f", "sensitivity": ".2f", "specificity": ".2f", "seconds": ".0f"}


def main(seeds=3, *variants):
    folder, only = DATA / "comparison", [word for name in variants for word in ("--only", name)]
    if not (folder / "study").exists():
        breast = composed("breast", "breast")
        rows = rows_of(breast / "labels.csv")
        patients = sorted({row["patient"] for row in rows if row["split"] == "train"})
        splits = {patient: "train" if number % 3 else "test" for number, patient in enumerate(patients)}
        rows = [row | {"split": splits[row["patient"]]} for row in rows if row["patient"] in splits]
        write_csv(folder / "labels.csv", list(rows[0]), (list(row.values()) for row in rows))
        for kind, suffix in (("slides", ".tif"), ("annotations", ".xml")):
            (folder / kind).mkdir()
            for path in filter(Path.exists, (breast / kind / f"{row['slide']}{suffix}" for row in rows)):
                shutil.copy(path, folder / kind)
        inputs = ("--labels", folder / "labels.csv", "--annotations", folder / "annotations", *COHORTS["breast"])
        histoview("init", folder / "study", folder / "slides", *inputs)
    run = histoview("compare", folder / "study", "--out", folder / "runs", "--seeds", seeds, *only, "--json")
    print_header("Variant", "Patch AUC", "Slide AUC", "Sensitivity", "Specificity", "Training, s")
    for row in json.loads(run.output)["rows"]:
        cells = (f"{row[key] or 0:{form}} ± {row[f'{key}_sd'] or 0:{form}}" for key, form in MEASURES.items())
        print_row(f"`{row['name']}`", *cells)


if __name__ == "__main__":
    main(*sys.argv[1:])
