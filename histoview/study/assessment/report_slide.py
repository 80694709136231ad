"""The step `report`: one slide's page, from a folder of results."""

from pathlib import Path

from histoview.errors import HistoviewError
from histoview.files import write_text
from histoview.study.assessment.slide_page import slide_page
from histoview.study.names import listed
from histoview.study.prediction.result_folder import is_results, read_result, read_summaries
from histoview.study.teaching.reviews import Review


def report_slide(results: Path | str, name: str, out: Path | str, review: Review | None = None) -> Path:
    """Write the page for the slide `name`, from the folder that `predict` wrote. It fits one sheet of paper."""
    results, out = Path(results), Path(out)
    if out.suffix.lower() not in (".html", ".htm"):
        raise HistoviewError(
            f"The report is a web page, so {out.name} should end in .html. A browser prints it to PDF."
        )
    if not is_results(results):
        raise HistoviewError(f"{results} holds no results. Give the folder that `histoview predict` wrote.")
    summaries = read_summaries(results)
    if not (summary := summaries.get(name) or summaries.get(Path(name).stem)):
        raise HistoviewError(f"{results} has no result for '{name}'. It has {listed(list(summaries)) or 'none'}.")
    write_text(out, slide_page(summary, read_result(results, summary.name), review or Review()))
    return out
