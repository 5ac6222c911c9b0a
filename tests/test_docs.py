"""Run the examples in the manual, and follow its links."""

import re
import shlex
from pathlib import Path

import pytest
from helpers import head

import nenomimo
from nenomimo.cli import main
from nenomimo.core.settings import SPECS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *languages):
    return re.findall(rf"```({'|'.join(languages)})\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python", "sh")], ids=lambda p: p.name
)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cohort/one").mkdir(parents=True)
    Path("settings.json").write_text(blocks(ROOT / "docs/formats.md", "json")[0][1])
    for name in ("t1", "t1ce", "flair"):
        made = head((56, 75, 62), contrast=name, tumour=True)
        for folder in (".", "cohort/one"):
            nenomimo.write(f"{folder}/{name}.nii.gz", made.image, like=made.volume, labels=False)
    nenomimo.write("truth.nii.gz", made.labels, like=made.volume)
    for language, code in blocks(page, "python", "sh"):
        if language == "python":
            exec(code, {})
        for line in code.splitlines() if language == "sh" else ():
            assert main(shlex.split(line.removeprefix("nenomimo "))) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            titles = re.findall("^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [title.lower().replace(",", "").replace(" ", "-") for title in titles]


def test_every_setting_is_described():
    text = (ROOT / "docs/models.md").read_text("utf-8")
    assert [name for name in SPECS if f"`{name}`" not in text] == []
