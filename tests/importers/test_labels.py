from collections import Counter

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from histoview.files import write_csv
from histoview.importers import sheets
from histoview.importers.labels import LabelRow, match_rows, read_labels
from histoview.importers.sheets import TableError
from histoview.slides.discovery import PICTURE_SUFFIXES, SCANNER_SUFFIXES, TIFF_SUFFIXES
from histoview.study.names import is_exhaustive, is_tumor_label, patient_from_name


@pytest.fixture
def read(tmp_path):
    def read_text(text, encoding="utf-8", **headings):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return read_labels(tmp_path / "labels.csv", **headings)

    return read_text


def column(table, field):
    return [getattr(row, field) for row in table.rows]


def test_every_column(read):
    table = read("slide,label,patient,site,group,split,mpp,exhaustive\na.svs,luad,p,lung,g,Test,0.25,no\nb,,NA\n")
    assert table.rows == (
        LabelRow("a", "luad", "p", "lung", "g", "test", 0.25, False, 2),
        LabelRow("b", line=3),
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "slide,label,mpp\nMüller,tumor,0.5\nb,normal,\n",
        "sep=;\r\nSlide ID;Diagnosis;MPP (µm)\r\nMüller;tumor;0,5\r\n;;\r\nb;normal;\r\n",
        'Lab, 2024\n\n\tlabel\tFile name\tmpp\n0\ttumor \tC:\\scans\\Müller.SVS\t0.5 µm\n1\t"normal"\t b\n',
        "slide,label,mpp,,\rMüller,tumor,.5,,\rslide,label,mpp,,\r# checked\rb,normal,n/a,,",
        '```csv\nslide,label,mpp\nMüller,"tumor\n",5.0E-01\nb,normal,\nTotal,2,0.5\n```\n',
    ],
)
def test_tables_as_people_save_them(read, text, encoding):
    rows = read(text, encoding).rows
    assert [(r.slide, r.label, r.mpp) for r in rows] == [("Müller", "tumor", 0.5), ("b", "normal", None)]


def test_a_workbook_with_a_cover_sheet_padded_numbers_and_merged_cells(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet()
    for row in (["Cohort"], [], ["Slide", "Label", "Patient"], [7, 1, "p1"], [8.0, 0], ["x", 0]):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    sheet.merge_cells("C4:C5")
    book.save(tmp_path / "a.xlsx")
    assert read_labels(tmp_path / "a.xlsx").rows == (
        LabelRow("007", "1", "p1", line=4),
        LabelRow("8", "0", "p1", line=5),
        LabelRow("x", "0", line=6),
    )
    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(TableError, match="several of its sheets"):
        read_labels(tmp_path / "a.xlsx")


def test_names_that_look_like_numbers_stay_text(tmp_path):
    names = ["007", "7", "1e5", "a.1", "a.2", "=sum", "-3", "NA"]
    write_csv(tmp_path / "a.csv", ["slide", "label"], [(name, "tumor") for name in names])
    matches = match_rows(read_labels(tmp_path / "a.csv"), names)
    assert [row.slide for row in matches.rows.values()] == names


@given(
    st.lists(
        st.text("aé漢0=+@,;\"' .", min_size=1).map(lambda text: f"{text.lstrip(' ' + chr(39))}z"),
        min_size=1,
        unique_by=lambda name: "".join(name.split()),
    )
)
def test_our_own_exports_read_back(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "export.csv"
    write_csv(path, ["slide", "label"], [(name, "normal") for name in names])
    assert column(read_labels(path), "slide") == names


def test_numbers_and_words_label_alike_and_strays_are_listed(read):
    table = read("slide,label\na,1\nb,0\nc,1.0\ngone,0\n")
    assert [is_tumor_label(label) for label in column(table, "label")] == [True, False, True, False]
    matches = match_rows(table, ["a", "b", "c", "new"])
    assert ([row.slide for row in matches.unmatched_rows], matches.unlabelled_slides) == (["gone"], ("new",))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("tumor|Tumour|POSITIVE|tumor|normal|Negative", "tumor|tumor|tumor|tumor|normal|normal"),
        ("lung aca|Lung_ACA|lung scc", "lung aca|lung aca|lung scc"),
        ("normal|benign|micro|macro", "normal|benign|micro|macro"),
        ("Tumor|Metastasis|Normal|metastases|negative", "Tumor|Metastasis|Normal|Metastasis|Normal"),
        ("tumor|malignant|normal|non-malignant", "tumor|malignant|normal|normal"),
        ("0|1|2|1.0", "0|1|2|1"),
        ("HER2+|HER2-|3+4|34", "HER2+|HER2-|3+4|34"),
    ],
)
def test_spellings_of_one_label_merge_and_diagnoses_do_not(read, labels, expected):
    rows = "".join(f"s{i},{label}\n" for i, label in enumerate(labels.split("|")))
    assert "|".join(column(read(f"slide,label\n{rows}"), "label")) == expected


def test_tumour_labels():
    labels = ["tumor_tissue", "Macro", "itc", "yes", "normal_tissue", "non-tumour", "luad", "2", "_0"]
    assert [is_tumor_label(label) for label in labels] == [True] * 4 + [False] * 2 + [None] * 3


@pytest.mark.parametrize(
    ("splits", "expected"),
    [("train val test", "train train test"), ("Training valid valid", "train test test")],
)
def test_validation_slides_are_the_test_split_only_without_another(read, splits, expected):
    table = read("slide,split\n" + "".join(f"s{i},{split}\n" for i, split in enumerate(splits.split())))
    assert column(table, "split") == expected.split()
    assert "validation" in table.notes[-1]


def test_a_blank_split_follows_the_patient(read):
    assert column(read("slide,patient,split\na,p,test\nb,P,\nc,q,\n"), "split") == ["test", "test", None]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("slide,label\n", "no slides"),
        ("foo,bar\n1,2\n", "needs the headings"),
        ("slide,label,label\na,1,0\n", "twice"),
        ("slide,label\na,x\n\na.svs,x\n", "a is on lines 2 and 4"),
        ("slide,label\na,tumor\na,normal\n", "labelled tumor and normal"),
        (
            "slide,patient,split\na,p1,train\nb,P1,test\n",
            r"p1 is in both train \(line 2\) and test \(line 3\)",
        ),
        ("slide,split\nTCGA-49-4501-01Z,train\nTCGA-49-4501-11A,test\n", "TCGA-49-4501 is in both"),
        ("slide,split\na,fold 1\n", "line 2 has the split 'fold 1'"),
        ("slide,mpp\na,40x\n", "line 2 has the mpp '40x'"),
        ("slide,mpp\na,0,25\n", "line 2 has more cells"),
        ("slide,label\n,tumor\n", "line 2 names no slide"),
        ('slide,label\na,"tumor\nb,normal\n', "line 2 .*quotation"),
        ("slide,label\na,#REF!\n", "line 2 has the spreadsheet error"),
    ],
)
def test_faults_are_named(read, text, cause):
    with pytest.raises(TableError, match=rf"labels\.csv: .*{cause}"):
        read(text)


def test_a_table_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_ROWS", 2)
    with pytest.raises(TableError, match="more than 2 rows"):
        read("slide,label\na,1\nb,0\n")


def test_the_layouts_of_clam_and_camelyon(read):
    assert read("case_id,slide_id,label\np0,s1,subtype_1\n").rows == (LabelRow("s1", "subtype_1", "p0", line=2),)
    reference = read("test_001,Tumor,IDC,Macro\ntest_003,Normal,None,None\n")
    assert [(r.label, r.split) for r in reference.rows] == [("Tumor", "test"), ("Normal", "test")]
    extended = read("image,type,class,center,remarks,mpp\ntumor_001.tif,tumor,macro,0,torn,0.25\n")
    assert extended.rows == (LabelRow("tumor_001", "tumor", split="train", mpp=0.25, line=2),)
    stages = read("patient,stage\npatient_000.zip,pN0(i+)\npatient_000_node_4.tif,itc\n")
    assert stages.rows == (LabelRow("patient_000_node_4", "itc", "patient_000", exhaustive=False, line=3),)


def test_names_match_loosely_only_where_there_is_one_way(read):
    table = read("slide,label\nSCAN.tif,1\n7,1\n8,1\nTCGA-49-4501-01Z-00-DX3,1\nb,1\n")
    matches = match_rows(table, ["scan", "007", "08", "008", "TCGA-49-4501-01Z-00-DX3.9f2c-11", "b.1"])
    assert [row.line for row in matches.rows.values()] == [2, 3, 5]
    assert matches.unlabelled_slides == ("08", "008", "b.1")


def test_every_slide_extension_may_be_given(read):
    suffixes = sorted(SCANNER_SUFFIXES | TIFF_SUFFIXES | PICTURE_SUFFIXES)
    table = read("slide,label\n" + "".join(f"{n}{suffix},1\n" for n, suffix in enumerate(suffixes)))
    assert column(table, "slide") == [str(n) for n in range(len(suffixes))]


def test_patients_from_names():
    names = ["tcga-mp-a4t7-01Z-00-DX1.abc", "patient_004_node_4", "tumor_001"]
    assert [patient_from_name(name) for name in names] == ["TCGA-MP-A4T7", "patient_004", None]


def test_public_tables(shared):
    reference = read_labels(shared / "tables/camelyon16-reference.csv")
    assert Counter(column(reference, "label")) == {"normal": 239, "tumor": 160}
    assert Counter(column(reference, "split")) == {"train": 270, "test": 129}
    assert sum(not is_exhaustive(row.slide) for row in reference.rows) == 20
    lung = read_labels(shared / "tables/tcga-lung.csv")
    assert (len(lung.rows), set(column(lung, "label")), lung.rows[0].patient) == (
        1042,
        {"luad", "lusc"},
        "4501",
    )


def test_a_misspelt_heading_is_pointed_out(read):
    table = read("| slide | label | Pateint | splt | age |\n|---|---|---|---|---|\n| a | x | 1 | test | 50 |\n")
    assert column(table, "slide") == ["a"]
    assert [note.split("'")[1::2] for note in table.notes] == [["Pateint", "patient"], ["splt", "split"]]


@pytest.mark.parametrize(
    "ids",
    [
        "0042|42",
        "1234|1234.0",
        "1234|1234,00",
        "1234|1,234",
        "1200|1.2E+03",
        "P-01|P01",
        "P_01|p 1",
        "AB-12-3|AB\u201312\u20133",
        "#42|\uff14\uff12",
    ],
)
def test_a_patient_is_one_however_a_spreadsheet_mangles_the_id(read, ids):
    first, second = ids.split("|")
    with pytest.raises(TableError, match="in both train"):
        read(f"slide;patient;split\na;{first};train\nb;{second};test\n")
    table = read(f"slide;patient\na;{first}\nb;{second}\n")
    assert column(table, "patient") == [first, first] and "one patient" in table.notes[-1]


def test_ids_that_differ_stay_apart(read):
    ids = [
        "1-12",
        "11-2",
        "112",
        "1.12",
        "1.1",
        "1.10",
        "1.01",
        "11",
        "110",
        "P1",
        "P10",
        "1P",
        "A-BC",
        "AB-C",
        "01a2",
        "1a02",
        "1e5",
        "100000",
        "0",
        "A+",
        "A-",
    ]
    table = read("slide,patient\n" + "".join(f"s{n},{patient}\n" for n, patient in enumerate(ids)))
    assert column(table, "patient") == ids


def test_an_id_that_a_spreadsheet_has_rounded_is_refused_beside_its_whole_form(read):
    with pytest.raises(TableError, match=r"rounded the patient 1.23457E\+11 \(line 3\), who may be 123456789012"):
        read("slide,patient\na,123456789012\nb,1.23457E+11\n")


def test_of_two_patient_columns_none_is_taken_in_silence(read):
    table = read("slide,Case,Patient Ref,Patient age\na,c1,p1,50\nb,c2,p1,50\nc,c3,p2,50\n")
    assert column(table, "patient") == ["p1", "p1", "p2"]
    assert "from the column 'Patient Ref', not 'Case'" in table.notes[0]
    crossed = "slide,Case,Patient Ref\na,c1,p1\nb,c1,p2\n"
    with pytest.raises(TableError, match=r"'Patient Ref' and 'Case' .* lines 2 and 3.*--patient-column"):
        read(crossed)
    assert column(read(crossed, patient="case"), "patient") == ["c1", "c1"]
    with pytest.raises(TableError, match="needs the headings 'slide' and 'Who'"):
        read(crossed, patient="Who")
