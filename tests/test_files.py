import pandas as pd
import pytest

from seedcube.files import atomic, write_csv


def test_a_failed_write_keeps_the_old_file_and_leaves_no_scratch(tmp_path):
    path = tmp_path / "result.txt"
    path.write_text("old")
    with pytest.raises(OSError), atomic(path) as scratch:
        scratch.write_text("half")
        raise OSError("No space left on device")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("text", ["=1+1", "+SUM(A1)", "-cmd", "@name", " =A1", "\tx"])
def test_text_that_a_spreadsheet_would_run_stays_text(tmp_path, text):
    write_csv(tmp_path / "t.csv", pd.DataFrame({text: [text]}))
    table = pd.read_csv(tmp_path / "t.csv")
    assert (table.columns[0], table.iloc[0, 0]) == (f"'{text}", f"'{text}")


def test_numbers_and_plain_names_are_written_as_they_are(tmp_path):
    write_csv(tmp_path / "t.csv", pd.DataFrame({"label": ["-18", "B73"], "value": [-0.5, 2.0]}))
    assert (tmp_path / "t.csv").read_bytes() == b"label,value\n-18,-0.5\nB73,2.0\n"


def test_chinese_names_get_the_mark_that_excel_needs(tmp_path):
    write_csv(tmp_path / "t.csv", pd.DataFrame({"label": ["郑单958"]}))
    assert (tmp_path / "t.csv").read_bytes() == "label\n郑单958\n".encode("utf-8-sig")
