"""`histoview compare` on the breast cohort: python -m tests.benchmarks.comparison [SEEDS [VARIANT...]]"""

import json
import sys

from tests.benchmarks.harness import DATA, histoview, init, print_header, print_row

MEASURES = {"patch_auc": ".3f", "slide_auc": ".3f", "sensitivity": ".2f", "specificity": ".2f", "seconds": ".0f"}


def main(seeds=3, *variants):
    folder, only = DATA / "comparison", [word for name in variants for word in ("--only", name)]
    if not (folder / "study").exists():
        init(folder / "study", "breast")
    run = histoview("compare", folder / "study", "--out", folder / "runs", "--seeds", seeds, *only, "--json")
    print_header("Variant", "Patch AUC", "Slide AUC", "Sensitivity", "Specificity", "Training, s")
    for row in json.loads(run.output)["rows"]:
        cells = (f"{row[key] or 0:{form}} ± {row[f'{key}_sd'] or 0:{form}}" for key, form in MEASURES.items())
        print_row(f"`{row['name']}`", *cells)


if __name__ == "__main__":
    main(*sys.argv[1:])
