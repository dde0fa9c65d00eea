import csv

import openpyxl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import lipdata
from lipdata.tables.reading import Columns, read_table
from lipdata.tables.writing import write_table

COLUMNS = Columns({"id": (), "text": ()}, ["id"])
FORMULAS = ["=1+1", "+1", "-1+2", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1", "'=1"]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@given(text=st.text("=+-@'\" ,;\t太阳é0a\\", max_size=6).map(str.strip))
@example(text="'=1")
@example(text="007")
def test_what_is_written_reads_back(tmp_path_factory, suffix, text):
    path = tmp_path_factory.getbasetemp() / f"table{suffix}"
    write_table(path, ["id", "text"], [[-1, text], [2.5, None]], overwrite=True)
    first, second = (row.cells for row in read_table(path, COLUMNS))
    assert (first["id"], first.get("text", ""), second) == ("-1", text, {"id": "2.5"})


def test_csv_is_marked_as_utf8_and_holds_no_formula(tmp_path):
    write_table(tmp_path / "new" / "t.csv", ["=太阳"], [[text] for text in FORMULAS] + [[-3]])
    with (tmp_path / "new" / "t.csv").open(encoding="utf-8", newline="") as file:
        assert file.read(1) == "\ufeff"
        cells = [cell for [cell] in csv.reader(file)]
    assert cells == ["'=太阳", *(f"'{text}" for text in FORMULAS), "-3"]


def test_xlsx_keeps_text_as_text_and_numbers_as_numbers(tmp_path):
    write_table(tmp_path / "t.XLSX", list("abcde"), [["=1+1", "#N/A", "007", "a\x01", 0.5]])
    with (tmp_path / "t.XLSX").open("rb") as file:
        cells = openpyxl.load_workbook(file).active[2]
    assert [cell.value for cell in cells] == ["=1+1", "#N/A", "007", "a\ufffd", 0.5]
    assert [cell.data_type for cell in cells] == list("ssssn")


def test_an_existing_file_is_kept(tmp_path):
    (tmp_path / "t.csv").write_bytes(b"mine")
    with pytest.raises(lipdata.LipdataError, match="--overwrite"):
        write_table(tmp_path / "t.csv", ["a"], [])
    with pytest.raises(lipdata.LipdataError, match="is a folder"):
        write_table(tmp_path, ["a"], [], overwrite=True)
    assert (tmp_path / "t.csv").read_bytes() == b"mine"
