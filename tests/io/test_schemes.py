import pytest

import nenomimo
from nenomimo.core.image.scheme import PRESETS, Entry, Scheme

LIVER, CYST = (1, "left lobe", (1.0, 0.0, 0.0), 0), (7, "kyste é", (0.0, 0.2, 1.0), 0)
SNAP = """################################################
# ITK-SnAP Label Description File
# IDX   -R-  -G-  -B-  -A--  VIS MSH  LABEL
    0     0    0    0        0  0  0    "Clear Label"
    1   255    0    0        1  1  1    "left lobe"
    7     0   51  255     0.55  1  0    "kyste é"
"""
SLICER = "# Color table\n0 Background 0 0 0 0\n1 left_lobe 255 0 0 255\n7 kyste_é 0 51 255 255\n"
BIDS = "index\tname\tabbreviation\tcolor\n1\tleft lobe\tLL\t#ff0000\n7\tkyste é\tn/a\t#0033FF\n"
NEW_SLICER = (
    '"LabelValue","Name","Color_R","Color_G","Color_B","Color_A"\n'
    '1,"left lobe",255,0,0,255\n7,"kyste é",0,51,255,255\n'
)


@pytest.mark.parametrize("text", [SNAP, SLICER, BIDS, NEW_SLICER])
@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r"), ("cp1252", "\n")],
)
def test_other_programs_files(tmp_path, text, encoding, newline):
    (tmp_path / "a.txt").write_text(text + "\n", encoding, newline=newline)
    assert nenomimo.load_scheme(tmp_path / "a.txt").entries == (LIVER, CYST)


@pytest.mark.parametrize("suffix", ["label", "ctbl", "tsv", "csv"])
def test_round_trip_keeps_order_nesting_and_text(tmp_path, suffix):
    scheme = Scheme((*PRESETS["BraTS"].entries, Entry(300, "=1+1 水肿", (0.2, 0.4, 0.6))))
    nenomimo.save_scheme(tmp_path / f"a.{suffix}", scheme)
    assert nenomimo.load_scheme(tmp_path / f"a.{suffix}") == scheme


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no labels"),
        ("1 liver 255 0\n", "line 1"),
        ("1 liver 300 0 0 255\n", "line 1"),
        ("index\tname\n1\ta\nx\tb\n", "line 3"),
        ("index\tname\n1\ta\n1\tb\n", "twice"),
        ("index\tname\tinside\n1\ta\t2\n2\tb\t1\n", "cannot lie inside"),
    ],
)
def test_mistakes_are_named(tmp_path, text, cause):
    (tmp_path / "a.tsv").write_text(text)
    with pytest.raises(nenomimo.InputError, match=cause):
        nenomimo.load_scheme(tmp_path / "a.tsv")
