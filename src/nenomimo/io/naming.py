"""What a file's path says: whose it is, which contrast it holds, and whether it is labels."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import PurePath
from typing import Any

from nenomimo.core.errors import InputError
from nenomimo.io.formats import stem

# In the order in which a case's contrasts are offered.
_CONTRASTS = {
    "flair": "flair|t2flair|t2f|tirm",
    "t1ce": "t1ce|t1c|t1gd|t1gad|t1post|cet1",
    "t1": "t1|t1w|t1n|t1pre|mprage|mp2rage|spgr|bravo",
    "t2": "t2|t2w",
    "other": "pd|pdw|dwi|adc|swi|t2star|t2starw|stir|tof|cine",
}
_AFTER_CONTRAST = "post|gd|gad|ce|c|contrast"
_LABELS = "seg|segs|dseg|segmentations?|labels?|labelstr|labelsts|masks?|truth|gt|rois?|manual"
_FILLERS = (
    "images?|imagestr|imagests|img|scans?|anat|mri?|nifti|nii|dicom|raw|brain|head|stripped|corrected"
    "|aligned|reg|ax|axial|sag|sagittal|cor|coronal|tra|2d|3d|se|tse|fse|whole|tumou?r|lesions?"
)
_BIDS = re.compile(r"(sub-[^\W_]+)(?:_(ses-[^\W_]+))?(?:_|$)")


@lru_cache
def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{pattern})(?![^\W_])", re.IGNORECASE)


@dataclass(frozen=True)
class Case:
    """One visit of one patient. The key tells it from others of the same name."""

    key: str
    name: str = field(compare=False)

    @classmethod
    def at(cls, folder: PurePath, name: str) -> Case:
        """The one of some name in a folder."""
        return cls(f"{folder}/{name.casefold()}", name)

    @classmethod
    def of_study(cls, identifiers: str, name: str) -> Case:
        """A DICOM study. Its identifiers are kept only as a digest."""
        return cls(hashlib.sha256(identifiers.encode(errors="replace")).hexdigest(), name)


@lru_cache(4096)
def contrast_of(name: str) -> str | None:
    """One of the contrasts, if a name says which."""
    found = next((kind for kind, words in _CONTRASTS.items() if _words(words).search(name)), None)
    return "t1ce" if found == "t1" and _words(_AFTER_CONTRAST).search(name) else found


def rank(name: str) -> int:
    """The place of a scan among its case's: FLAIR first, as Find needs it."""
    return [*_CONTRASTS, None].index(contrast_of(name))


def names_labels(path: PurePath) -> bool:
    """Whether a file's name, or its folder's, says that it holds labels."""
    labels = _words(_LABELS)
    return bool(labels.search(path.name) or labels.fullmatch(path.parent.name))


@lru_cache(4096)
def _rest(name: str, contrasts: bool) -> str:
    """A name without the words that say what a file holds, which leaves those that say whose."""
    words = [_LABELS, _FILLERS, *(_CONTRASTS.values() if contrasts else ())]
    if contrasts and contrast_of(name) in ("t1", "t1ce"):
        words += [_AFTER_CONTRAST, "pre"]
    rest = _words("|".join(words)).sub("", name)
    return re.sub(r"([\s_.+-])[\s_.+-]+", r"\1", rest).strip(" _.+-")


def case_at(path: PurePath) -> tuple[PurePath, str]:
    """The folder in which a file's case has its name, and that name."""
    name, folder = stem(path.name), path.parent
    if bids := _BIDS.match(name):
        parts = folder.parts
        ends = (n for n, part in enumerate(parts) if part in (bids[1], "derivatives"))
        return PurePath(*parts[: next(ends, len(parts))]), "_".join(filter(None, bids.groups()))
    if folder.name in ("imagesTr", "imagesTs"):  # nnU-Net numbers the contrasts
        name = re.sub(r"_\d{4}$", "", name)
    # "t1" and "t2" may be visits. They are contrasts in a folder's name if the file's has none.
    rest, contrasts = _rest(name, True), contrast_of(name) is None
    folder = _telling(folder, contrasts)
    own = _rest(folder.name, contrasts)
    if own and rest.casefold() in ("", own.casefold()):
        return _telling(folder.parent, False), own
    return folder, rest or name


def _telling(folder: PurePath, contrasts: bool) -> PurePath:
    """The nearest folder whose name says more than what it holds."""
    while folder.name and not _rest(folder.name, contrasts):
        folder = folder.parent
    return folder


def tumour_contrasts(volumes: Sequence[Any]) -> dict[str, Any]:
    """A FLAIR, then a T1 after contrast, a T2 and a T1, unless their names give another order."""
    roles = ["flair", "t1ce", "t2", "t1"]
    if not 2 <= len(volumes) <= len(roles):
        raise InputError(
            "A tumour's parts need a FLAIR and a T1 after contrast, and take a T2 and a T1."
        )
    said = [contrast_of(volume.name) for volume in volumes]
    if said.count("t1") and "t1ce" not in said:  # many call the T1 after contrast just that
        said[said.index("t1")] = "t1ce"
    named = [role for role in said if role in roles]
    spare = (role for role in roles if role not in named)
    found = dict(zip((x if x in roles else next(spare) for x in said), volumes, strict=True))
    if len(found) < len(volumes) or found.get("flair") is not volumes[0] or "t1ce" not in found:
        listed = ", ".join(volume.name for volume in volumes)
        raise InputError(f"Give the FLAIR first, and a T1 after contrast. These are {listed}.")
    return {str(role): volume for role, volume in found.items()}
