import csv
import shutil

import h5py
import imagecodecs
import numpy as np
import psutil
import pytest
import shapely

from histoview.errors import HistoviewError
from histoview.outlines.reading import outlines_beside, read_outlines
from histoview.slides.grid import PatchSpec
from histoview.workflows.patching.embed import embed
from histoview.workflows.prediction.predict import predict
from histoview.workflows.prediction.result_folder import read_result
from tests.support.cohort import SPEC, lesion_of, lesion_outline, planted_slide
from tests.support.slides import damage_tile, glass, write_slide


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.fixture
def mixed(tmp_path):
    """One good slide among bad ones."""
    write_slide(tmp_path / "blank.tif", glass(512, 512), 1.0)
    (tmp_path / "junk.svs").write_text("not a slide")
    planted_slide(tmp_path / "bare.tif", mpp=None, seed=41)
    planted_slide(tmp_path / "good.tif", lesion_of(1))
    return [tmp_path / name for name in ("gone.svs", "junk.svs", "blank.tif", "bare.tif", "good.tif")]


def test_the_heatmap_and_the_findings_lie_on_the_lesion(trained, tmp_path):
    done = predict(trained.model, trained.study.cases_in("test"), tmp_path)
    assert [summary.label for summary in done.results.values()] == ["tumor", "normal"] * 2
    truth, rows = lesion_outline(lesion_of(11)).geometry, rows_of(tmp_path / "s11.patches.csv")
    inside = shapely.contains_xy(truth, *np.array([(int(row["x"]) + 16, int(row["y"]) + 16) for row in rows]).T)
    assert np.mean((np.array([float(row["probability"]) for row in rows]) > 0.5) == inside) > 0.95
    best = read_outlines(tmp_path / "s11.geojson").outlines[0].geometry
    assert best.intersection(truth).area > 0.8 * best.union(truth).area
    picture = imagecodecs.png_decode((tmp_path / "s11.png").read_bytes()).astype(int)
    warm = shapely.multipoints(np.argwhere(picture[..., 0] - picture[..., 2] > 60)[:, ::-1])
    assert warm.envelope.bounds == pytest.approx(truth.bounds, abs=1.5)


def test_the_window_and_the_tables_get_the_same_numbers(trained, tmp_path):
    case = trained.study.case("s11")
    predict(trained.model, [case.path], tmp_path / "cli")
    predict(trained.model, [case], tmp_path / "app", each_expert=True, first=(400, 400))
    shown = read_result(tmp_path / "app", "s11")
    table = [float(row["probability"]) for row in rows_of(tmp_path / "cli/s11.patches.csv")]
    np.testing.assert_allclose(shown.maps["probability"], table, rtol=1e-5)
    assert {"A v B", "A v C", "A v B+C"} < set(shown.maps)


def test_bad_slides_are_named_and_the_batch_goes_on(trained, mixed, tmp_path):
    statuses = ["missing", "unreadable", "no tissue", "no resolution"]
    for done in (predict(trained.model, mixed, tmp_path / "out"), embed(mixed, tmp_path / "out", patches=SPEC)):
        assert [problem.status for problem in done.problems] == statuses
        assert all(problem.slide in problem.message for problem in done.problems)
    table = [(row["status"], row["label"]) for row in rows_of(tmp_path / "out/slides.csv")]
    assert table == [*((status, "") for status in statuses), ("ok", "tumor")]
    assert [path.name for path in (tmp_path / "out").glob("*.h5")] == ["good.h5"]


def test_a_damaged_tile_is_unscored_and_the_slide_is_never_benign(trained, tmp_path):
    damage_tile(slide := planted_slide(tmp_path / "torn.tif"), 0)
    summary = predict(trained.model, [slide], tmp_path).results["torn"]
    empty = sum(not row["probability"] for row in rows_of(tmp_path / "torn.patches.csv"))
    assert (summary.status, summary.label, summary.unscored) == ("incomplete", None, pytest.approx(empty / 144))
    assert embed([slide], tmp_path, patches=SPEC).results["torn"].patches == 144 - empty > 0


def test_names_stay_apart_and_stay_text(trained, tmp_path):
    slides = [planted_slide(tmp_path / f"{name}.tif") for name in ("a.1", "a.2", "007", "=1+1")]
    predict(trained.model, slides, tmp_path / "out")
    assert [row["slide"] for row in rows_of(tmp_path / "out/slides.csv")] == ["a.1", "a.2", "007", "'=1+1"]
    assert len(list((tmp_path / "out").glob("*.patches.csv"))) == 4
    with pytest.raises(HistoviewError, match="both named"):
        predict(trained.model, [slides[0], planted_slide(tmp_path / "other/a.1.tif")], tmp_path / "out")


def test_a_rerun_does_only_the_slide_that_changed(trained, tmp_path):
    slides = [planted_slide(tmp_path / f"{name}.tif") for name in ("same", "replaced")]
    predict(trained.model, slides, tmp_path)
    written = (tmp_path / "same.png").stat().st_mtime_ns
    planted_slide(slides[1], lesion_of(1))
    assert predict(trained.model, slides, tmp_path).results["replaced"].label == "tumor"
    assert (tmp_path / "same.png").stat().st_mtime_ns == written


def test_features_are_laid_out_for_clam_and_trident(cohort, tmp_path):
    embed([cohort / "slides/s01.tif"], tmp_path, patches=PatchSpec(32, 2.0))
    with h5py.File(tmp_path / "s01.h5") as file:
        assert (file["features"].shape, file["features"].dtype) == ((49, 32), np.float32)
        assert file["coords"][:2].tolist() == [[0, 0], [64, 0]]
        assert file["coords"].attrs["patch_size_level0"] == 64


def test_open_files_stay_bounded_over_500_slides(stand_ins, tmp_path):
    write_slide(first := tmp_path / "0.tif", imagecodecs.imread(planted_slide(tmp_path / "a/a.tif"))[:96, :96], 1.0)
    embed([first], tmp_path / "out", patches=SPEC)
    before = len(psutil.Process().open_files())
    done = embed([shutil.copy(first, tmp_path / f"{n}.tif") for n in range(1, 501)], tmp_path / "out", patches=SPEC)
    assert (len(done.results), len(psutil.Process().open_files())) == (500, before)


def test_the_real_slide_gives_the_same_grid_as_svs_and_as_dicom(trained, shared, tmp_path):
    slides = [shared / "slides" / name for name in ("CMU-1-Small-Region.svs", "CMU-1-Small-Region-dicom")]
    svs, dicom = embed(slides, tmp_path).results.values()
    assert svs.patches == dicom.patches > 5
    assert not predict(trained.model, slides, tmp_path).problems


@pytest.mark.parametrize("name", ["own.geojson", "own.png", "slides.csv"])
def test_a_users_own_file_in_the_output_folder_is_never_replaced(trained, tmp_path, name):
    (tmp_path / name).write_text("slide,label")
    with pytest.raises(HistoviewError, match=f"{name} was not made by histoview"):
        predict(trained.model, [planted_slide(tmp_path / "own.tif")], tmp_path)
    assert (tmp_path / name).read_text() == "slide,label"


def test_another_programs_features_are_never_replaced(cohort, tmp_path):
    h5py.File(tmp_path / "s01.h5", "w").close()
    with pytest.raises(HistoviewError, match="not made by histoview"):
        embed([cohort / "slides/s01.tif"], tmp_path, patches=SPEC)


def test_findings_beside_a_slide_are_not_taken_for_its_outlines(trained, tmp_path):
    predict(trained.model, [slide := planted_slide(tmp_path / "own.tif", lesion_of(1))], tmp_path)
    assert outlines_beside(slide) is None
