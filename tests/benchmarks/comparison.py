"""`histoview compare` on the lymph cohort, with every fifth training slide so that it takes minutes a seed."""

import json
import shutil
import sys
from pathlib import Path

from histoview.files import write_csv
from tests.benchmarks.harness import DATA, composed, histoview, print_header, print_row, rows_of

MEASURES = {"patch_auc": ".3f", "slide_auc": ".3f", "froc": ".2f", "patches": ",.0f", "seconds": ".0f"}


def main(seeds=3):
    lymph, folder = composed("lymph", "lymph"), DATA / "comparison"
    if not (folder / "study").exists():
        rows = rows_of(lymph / "labels.csv")
        training = sorted((row for row in rows if row["split"] == "train"), key=lambda row: row["label"])
        kept = training[::5] + [row for row in rows if row["split"] == "test"]
        write_csv(folder / "labels.csv", list(rows[0]), (list(row.values()) for row in kept))
        for kind, suffix in (("slides", ".tif"), ("annotations", ".xml")):
            (folder / kind).mkdir()
            for path in filter(Path.exists, (lymph / kind / f"{row['slide']}{suffix}" for row in kept)):
                shutil.copy(path, folder / kind)
        inputs = ("--labels", folder / "labels.csv", "--annotations", folder / "annotations", "--patch-size", 96)
        histoview("init", folder / "study", folder / "slides", *inputs)
    run = histoview("compare", folder / "study", "--out", folder / "runs", "--seeds", seeds, "--json")
    print_header("Variant", "Patch AUC", "Slide AUC", "FROC", "Patches in the sample", "Training, s")
    for row in json.loads(run.output)["rows"]:
        cells = (f"{row[key] or 0:{form}} ± {row[f'{key}_sd'] or 0:{form}}" for key, form in MEASURES.items())
        print_row(f"`{row['name']}`", *cells)


if __name__ == "__main__":
    main(*sys.argv[1:])
