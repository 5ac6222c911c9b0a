"""Write small DICOM series."""

from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

PATIENT = "Zzyzx"
SAMPLES = Path(pydicom.__file__).parent / "data/test_files"
_ROW, _COLUMN = np.array([0.8, 0.6, 0.0]), np.array([0.0, 0.0, -1.0])


def _item(**values):
    made = Dataset()
    made.update(values)
    return made


def _image(pixels, kind, series, **more):
    made = _item(
        SOPClassUID=kind,
        PatientName=PATIENT,
        PatientID="id-4711",
        Modality="MR",
        SeriesInstanceUID=f"1.2.3.{series}",
        SeriesNumber=series,
        StudyInstanceUID="1.2.3",
        FrameOfReferenceUID="1.2.4",
    )
    made.update(more)
    made.file_meta = FileMetaDataset()
    made.set_pixel_data(np.ascontiguousarray(pixels, np.uint16), "MONOCHROME2", 16)
    return made


def _geometry(index):
    position = (10, -20, 30) + 6 * index * np.cross(_ROW, _COLUMN)
    return (
        {"ImagePositionPatient": position.round(4).tolist()},
        {"ImageOrientationPatient": [*_ROW, *_COLUMN]},
        {"PixelSpacing": [1.5, 0.9], "SliceThickness": 2.7},
        {"RescaleSlope": 2, "RescaleIntercept": -10},
    )


def save_series(folder, stack, series=1, compression=None, **more):
    """Slices 6 mm apart, numbered against their order, in shuffled files with no suffix."""
    folder.mkdir(exist_ok=True)
    paths = [
        folder / f"{series}-{len([*folder.iterdir()])}-{n}"
        for n in np.random.default_rng(0).permutation(len(stack))
    ]
    for index, (pixels, path) in enumerate(zip(stack, paths, strict=True)):
        tags = {key: value for group in _geometry(index) for key, value in group.items()} | more
        made = _image(pixels, uid.MRImageStorage, series, InstanceNumber=99 - index, **tags)
        if compression:
            made.compress(compression)
        made.save_as(path, enforce_file_format=True)
    return paths


def save_image(path, pixels, series=1, private=(), **more):
    """One axial image with 2 mm pixels. A tag that is given as None is left out."""
    tags = {
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "ImagePositionPatient": [0, 0, 0],
        "PixelSpacing": [2, 2],
        "SliceThickness": 3,
    }
    made = _image(pixels, uid.MRImageStorage, series)
    for name, value in (tags | more).items():
        made.pop(name, None) if value is None else setattr(made, name, value)
    for tag, kind, value in private:
        made.add_new(tag, kind, value)
    path.parent.mkdir(parents=True, exist_ok=True)
    made.save_as(path, enforce_file_format=True)
    return path


def save_enhanced(path, stack, components=None):
    """The same slices, as the frames of one file."""
    _, orientation, measures, rescale = (_item(**group) for group in _geometry(0))
    shared = _item(
        PlaneOrientationSequence=[orientation],
        PixelMeasuresSequence=[measures],
        PixelValueTransformationSequence=[rescale],
    )
    frames = [_item(PlanePositionSequence=[_item(**_geometry(i)[0])]) for i in range(len(stack))]
    for frame, component in zip(frames, components or (), strict=False):
        frame.MRImageFrameTypeSequence = [_item(ComplexImageComponent=component)]
    groups = {
        "SharedFunctionalGroupsSequence": [shared],
        "PerFrameFunctionalGroupsSequence": frames,
    }
    _image(stack, uid.EnhancedMRImageStorage, 1, **groups).save_as(path, enforce_file_format=True)
    return path
