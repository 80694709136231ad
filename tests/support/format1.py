"""Models, results and features that the first release wrote, for the `cohort` and its stand-in encoders."""

import json
import shutil
from pathlib import Path

FORMAT1 = Path(__file__).parents[1] / "data" / "format1"
OLD_DETECTOR, OLD_CLASSIFIER = FORMAT1 / "detector.hvm", FORMAT1 / "classifier.hvm"


def old_results(folder, cohort):
    """A copy of the detector's results for s11 (tumour) and s12 (benign, and less its picture), on `cohort`."""
    shutil.copytree(FORMAT1 / "results", folder, copy_function=shutil.copyfile)
    for path in (folder / ".histoview").glob("*.json"):
        summary = json.loads(path.read_bytes())
        path.write_text(json.dumps(summary | {"path": str(cohort / summary["path"])}))
    return folder
