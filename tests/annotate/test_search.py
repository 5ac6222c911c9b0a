import pytest

import nenomimo
from nenomimo.annotate.search import find_cases

LAYOUTS = {
    "BraTS": {
        "B_1": ["B_1/B_1_flair.nii.gz", "B_1/B_1_t1ce.nii.gz", "B_1/B_1_seg.nii.gz"],
        "B-02-000": ["B-02-000/B-02-000-t2f.nii.gz", "B-02-000/B-02-000-t1n.nii.gz"],
    },
    "BIDS": {
        "sub-01_ses-1": [
            "sub-01/ses-1/anat/sub-01_ses-1_FLAIR.nii.gz",
            "sub-01/ses-1/anat/sub-01_ses-1_run-2_T1w.nii.gz",
            "derivatives/x/sub-01/ses-1/anat/sub-01_ses-1_dseg.nii.gz",
        ],
        "sub-01_ses-2": ["sub-01/ses-2/anat/sub-01_ses-2_T1w.nii"],
    },
    "a folder each": {
        "p2": ["p2/t1.nii", "p2/odd.nii", "p2/truth.nii"],
        "p10": ["p10/t1.nii", "p10/odd.nii"],
    },
    "flat": {
        "a": ["a_flair.nrrd", "a_t1_post.nrrd", "a_mask.nrrd"],
        "b": ["b.mgz"],
        "c": ["c_t2.hdr"],
    },
    "sites": {
        "x/p1": ["x/p1.nii"],
        "x/p2": ["x/p2.nii"],
        "y/p1": ["y/p1.nii"],
        "y/p2": ["y/p2.nii"],
    },
    "visits": {"p_t1": ["p_t1/flair.nii"], "p_t2": ["p_t2/flair.nii"]},
    "nnU-Net": {"c_1": ["imagesTr/c_1_0000.nii", "imagesTr/c_1_0001.nii", "labelsTr/c_1.nii"]},
    "converted": {"p": ["p/Ax_FLAIR_5.nii", "p/Sag_T1_3.nii"]},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(tmp_path, layout):
    top, ignored = tmp_path / "study", ["sub-01/func/sub-01_bold.nii", "._a.nii", "notes.txt"]
    for name in [*sum(LAYOUTS[layout].values(), []), *ignored]:  # noqa: RUF017
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).touch()
    found = {
        each.name: [path.relative_to(top).as_posix() for path in (*each.scans, *each.labels)]
        for each in find_cases(top)
    }
    assert found == LAYOUTS[layout]
    assert "p10" not in found or [*found] == ["p2", "p10"]


def test_a_folder_without_scans(tmp_path):
    for folder, words in ((tmp_path, "No scans"), (tmp_path / "none", "no folder")):
        with pytest.raises(nenomimo.InputError, match=words):
            find_cases(folder)
