import gzip
import os
import zipfile

import numpy as np
import pytest

from histoview.outlines import limits, reading
from histoview.outlines.outline import OutlineError
from histoview.outlines.reading import is_outline_file, outline_files, outlines_beside, read_outlines
from histoview.outlines.regions import tumour_region
from tests.support import outline_files as files
from tests.support.outline_files import NESTED, NESTED_AREA, FakeFrame


@pytest.mark.parametrize("form", NESTED)
@pytest.mark.parametrize("saved", ["utf-8-sig", "utf-16", "gzip", "zip", "blank lines"])
def test_files_as_they_are_saved(tmp_path, form, saved):
    path, text = tmp_path / "a", NESTED[form].replace(' encoding="UTF-8"', "")
    if saved == "zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a.geojson", text)
            archive.writestr("__MACOSX/._a.geojson", "resource fork")
    elif saved == "gzip":
        path.write_bytes(gzip.compress(text.encode()))
    else:
        path.write_bytes(f"\r\n\r\n{text}".encode() if saved == "blank lines" else text.encode(saved))
    assert is_outline_file(path)
    assert tumour_region(read_outlines(path, FakeFrame()).outlines).area == NESTED_AREA


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"II*\0" + bytes(100),
        b"<svg><Annotations/></svg>",
        b"<annotations><version>1.1</version></annotations>",
        b'{"type": "module", "positive": [1, 2]}',
        b'[{"name": "a"}]',
        b"\x1f\x8bbroken",
        b"PK\x03\x04broken",
    ],
)
def test_foreign_files_are_declined(tmp_path, content):
    (tmp_path / "a.xml").write_bytes(content)
    assert not is_outline_file(tmp_path / "a.xml")
    with pytest.raises(OutlineError, match=r"a\.xml"):
        read_outlines(tmp_path / "a.xml")


def test_folders_and_missing_files_are_declined(tmp_path):
    assert not is_outline_file(tmp_path) and not is_outline_file(tmp_path / "gone.xml")


BAD = {
    "cut short": NESTED["asap"][:300],
    "JSON is damaged": NESTED["geojson"][:300],
    "'wide' where a number": files.asap(("_0", [(0, 0), (1, "wide"), (2, 0)])),
    "far beyond": files.asap(("_0", [(0, 0), (1, "nan"), (2, 0)])),
    "entities": '<!DOCTYPE a [<!ENTITY b "c">]><ASAP_Annotations>&b;</ASAP_Annotations>',
    "nested more": "<ASAP_Annotations>" + "<a>" * 100,
    "64 deep": '{"type": "Feature", "geometry": ' + "[" * 100_000,
    "scribble": files.asap(("_0", np.random.default_rng(0).integers(0, 9999, (5000, 2)))),
    "copies": files.camelyon([files.square(i, i, 2000 - 2 * i) for i in range(900)], []),
    "too often": files.camelyon(
        (np.random.default_rng(0).random((3, 300, 2)) * 99 + [[[0]], [[99]], [[198]]]).tolist(), []
    ),
    "cross each other": files.camelyon(np.random.default_rng(0).integers(0, 9999, (900, 3, 2)).tolist(), []),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, cause):
    (tmp_path / "bad").write_text(BAD[cause])
    with pytest.raises(OutlineError, match=f"bad: .*{cause}"):
        read_outlines(tmp_path / "bad")


@pytest.mark.parametrize(
    ("limit", "value", "what"),
    [("MAX_BYTES", 500, "bytes"), ("MAX_VERTICES", 5, "tags"), ("MAX_OUTLINES", 2, "outlines")],
)
def test_limits_hold_for_what_an_archive_unpacks_to(tmp_path, monkeypatch, limit, value, what):
    monkeypatch.setattr(limits, limit, value)
    (tmp_path / "a.gz").write_bytes(gzip.compress(NESTED["asap"].encode()))
    with pytest.raises(OutlineError, match=f"more than \\d+ {what}"):
        read_outlines(tmp_path / "a.gz")


def test_files_are_found_by_their_slide_name(tmp_path):
    folder = tmp_path / "annotations"
    (folder / "deep").mkdir(parents=True)
    for name in (
        "a.1.xml",
        "a.2.xml",
        "deep/a.1.svs.geojson",
        "b.ndpi.ndpa",
        "c.geojson.gz",
        "._a.1.xml",
        "d.txt",
    ):
        (folder / name).write_text(NESTED["asap"])
    (folder / "settings.xml").write_text("<settings/>")
    (folder / "emptied.xml").touch()
    assert {name: len(paths) for name, paths in outline_files(folder).items()} == {
        "a.1": 2,
        "a.2": 1,
        "b": 1,
        "c": 1,
        "emptied": 1,
    }
    assert outlines_beside(tmp_path / "slides" / "A.2.svs") == folder / "a.2.xml"
    assert outlines_beside(folder / "b.ndpi") == folder / "b.ndpi.ndpa"
    assert outlines_beside(folder / "a.svs") is None


def test_a_folder_is_listed_once_for_all_its_slides_and_again_when_it_changes(tmp_path, monkeypatch):
    slides, named, name_of = [tmp_path / f"{number}.svs" for number in range(20)], [], reading._slide_named_by
    for slide in slides:
        slide.touch()
    os.utime(tmp_path, (1e9, 1e9))
    monkeypatch.setattr(reading, "_slide_named_by", lambda path: named.append(path) or name_of(path))
    assert not any(map(outlines_beside, slides))
    assert len(named) == len(slides)
    (tmp_path / "3.geojson").write_text("[]")
    assert outlines_beside(slides[3]) == tmp_path / "3.geojson"
