import csv

import pytest

import nenomimo
from nenomimo.io.text import load_record, write_table


def test_settings_survive_a_file(tmp_path):
    record = nenomimo.Record(
        nenomimo.Settings(model="fssn", k=4, skew_range=(0.5, 2)), {2: "écorce"}, 1
    )
    nenomimo.save_settings(tmp_path / "s.json", record)
    assert load_record(tmp_path / "s.json") == record


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_as_editors_save_them(tmp_path, encoding):
    (tmp_path / "s.json").write_bytes('{\r\n\t"model": "scmm",\r\n"k": 4}\r\n\r\n'.encode(encoding))
    assert nenomimo.load_settings(tmp_path / "s.json") == nenomimo.Settings(model="scmm", k=4)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"k": 3,}', "not valid JSON"),
        ('{"k": 3, "k": 4}', "given twice"),
        ('{"modle": "gmm"}', "not a setting"),
        ('{"weight": "0,5"}', "must be a number"),
        ('{"format": 2}', "newer"),
        ('{"names": ["CSF"]}', "names must"),
        ("[3]", "one object"),
    ],
)
def test_bad_settings_name_the_file_and_the_cause(tmp_path, text, words):
    (tmp_path / "s.json").write_text(text)
    with pytest.raises(ValueError, match=f"s.json: .*{words}"):
        nenomimo.load_settings(tmp_path / "s.json")


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_table(
        tmp_path / "t.csv", {"name": ["=1+1", " @x", 'é, "b"\nc'], "size": [-1.5, 2, float("nan")]}
    )
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file))[1:] == [["'=1+1", "-1.5"], ["' @x", "2"], ['é, "b"\nc', ""]]
