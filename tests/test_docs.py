"""Run the examples in the manual, and follow its links."""

import inspect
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


def blocks(text, *languages):
    return re.findall(rf"```({'|'.join(languages)})\n(.*?)```", text, re.DOTALL)


TEXTS = {page.name: page.read_text("utf-8") for page in PAGES}
RELEASED = {
    f"{path.parent.name} {section.split()[0]}": section
    for path in ROOT.glob("tests/released/*/examples.md")
    for section in path.read_text("utf-8").split("\n## ")[1:]
}
EXAMPLES = {name: blocks(text, "python", "sh") for name, text in (RELEASED | TEXTS).items()}


@pytest.mark.parametrize(
    "name", {str(found): name for name, found in EXAMPLES.items() if found}.values()
)
@pytest.mark.usefixtures("no_workers")
def test_examples_of_today_and_of_every_release(name, tmp_path, monkeypatch):
    examples = EXAMPLES[name]
    monkeypatch.chdir(tmp_path)
    Path("cohort/one").mkdir(parents=True)
    Path("settings.json").write_text(blocks(TEXTS["formats.md"], "json")[0][1])
    for name in ("t1", "t1ce", "flair"):
        made = head((56, 75, 62), contrast=name, tumour=True)
        for folder in (".", "cohort/one"):
            nenomimo.write(f"{folder}/{name}.nii.gz", made.image, like=made.volume, labels=False)
    nenomimo.write("truth.nii.gz", made.labels, like=made.volume)
    for language, code in examples:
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


def test_public_functions_describe_their_parameters_and_what_they_return():
    public = [getattr(nenomimo, name) for name in nenomimo.__all__]
    methods = [nenomimo.Outliner.outline, nenomimo.Segmentation.with_k, nenomimo.Volume.frame]
    classes = [nenomimo.Outliner, nenomimo.Settings, nenomimo.Volume, nenomimo.Grid]
    for function in [*filter(inspect.isfunction, public), *methods, *classes]:
        text, signature = inspect.getdoc(function), inspect.signature(function)
        listed = re.findall(
            r"^\**(\w+)(?: : .*)?\n    ",
            text.partition("\nReturns\n")[0].partition("\nYields\n")[0],
            re.MULTILINE,
        )
        assert listed == [name for name in signature.parameters if name != "self"], function
        assert ("\nReturns\n" in text) == (signature.return_annotation is not None), function
