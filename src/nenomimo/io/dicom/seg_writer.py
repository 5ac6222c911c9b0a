"""Write labels as a DICOM SEG. It alone, of all that we write, identifies the patient."""

import logging
from importlib.metadata import version
from pathlib import Path
from typing import Any

import highdicom
import numpy as np
import pydicom
from pydicom.sr.coding import Code

from nenomimo.core.errors import InputError
from nenomimo.core.image.labels import label_sizes
from nenomimo.core.image.legend import Segment
from nenomimo.core.image.scheme import usual_entry
from nenomimo.core.image.volume import Volume
from nenomimo.core.kernels.jit import Array
from nenomimo.core.limits import check_size
from nenomimo.io.dicom.planes import Plane
from nenomimo.io.dicom.seg import DESCRIPTION, short_name
from nenomimo.io.dicom.series import series_among
from nenomimo.io.dicom.stacking import by_place, grid_of
from nenomimo.io.formats import IDENTIFIES, NO_DICOM_SOURCE

_PRODUCT = "napari-nenomimo"
_TISSUE = Code("85756007", "SCT", "Tissue")
_FAMILY = Code("123105", "DCM", "Histogram Analysis")
# They must be present, but may be empty, and anonymisers often remove them.
_OPTIONAL = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber"),
    *("StudyID", "StudyDate", "StudyTime"),
)
_REQUIRED = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "FrameOfReferenceUID")


def write(path: Path, volume: Volume) -> None:
    """A binary SEG, which more programs read than a label map, with a frame for every slice."""
    if not volume.is_labels or (volume.frames > 1 and not volume.legend.layered):
        raise InputError("A DICOM SEG holds one set of labels: save this as NIfTI or NRRD.")
    planes, layers = _on_source(volume)
    segments = _segments(volume, layers)
    paths = [*dict.fromkeys(plane.header.path for plane in planes)]
    sources = [pydicom.dcmread(each, stop_before_pixels=True, force=True) for each in paths]
    if missing := [name for name in _REQUIRED if not all(each.get(name) for each in sources)]:
        raise InputError(f"A DICOM SEG refers to its scan's {missing[0]}, and the scan has none.")
    for source in sources:
        source.decode()
        source.update({name: None for name in _OPTIONAL if name not in source})
    count = sum(int(source.get("NumberOfFrames") or 1) for source in sources)
    frames = [plane.frame for plane in planes] if len(paths) == 1 else range(len(planes))
    if (len(paths) > 1 and count > len(paths)) or len({*frames}) < len(planes):
        raise InputError("A DICOM SEG cannot refer to a mosaic, or to several multi-frame files.")
    check_size((len(segments), count, *planes[0].shape), 2)
    masks = np.zeros((len(segments), count, *planes[0].shape), bool)
    for mask, segment in zip(masks, segments, strict=True):
        mask[frames] = layers[segment.layer] == segment.label
    try:
        seg = highdicom.seg.Segmentation(
            sources,
            np.moveaxis(masks, 0, -1),
            "BINARY",
            [_described(*pair) for pair in enumerate(segments, 1)],
            series_instance_uid=highdicom.UID(),
            series_number=1000 + int(sources[0].get("SeriesNumber") or 0) % 100_000,
            sop_instance_uid=highdicom.UID(),
            instance_number=1,
            manufacturer=_PRODUCT,
            manufacturer_model_name=_PRODUCT,
            software_versions=version(_PRODUCT),
            device_serial_number="none",
            omit_empty_frames=False,
            series_description="Segmentation, for research only",
            specific_character_set="ISO_IR 192",
        )
        seg.save_as(path)
    except ValueError, TypeError, AttributeError, KeyError:  # their words may quote a header
        raise InputError(
            "The scan's headers break DICOM's rules, so no SEG can refer to them."
        ) from None
    logging.getLogger("nenomimo").warning(IDENTIFIES)


def _on_source(volume: Volume) -> tuple[list[Plane], list[Array]]:
    """The scan's slices, and each layer of labels (slices, rows, columns) on them."""
    if not (files := [*map(Path, volume.grid.dicom)]):
        raise InputError(NO_DICOM_SOURCE)
    if all(map(Path.is_file, files)):
        for series in series_among(files).values():
            if series.is_placed:
                grid = grid_of(slices := by_place(series.planes)).in_3d()
                frames = (volume.frame(index).data for index in range(volume.frames))
                layers = [grid.take(frame, volume.grid) for frame in frames]
                if layers[0] is not None:
                    return [each[0] for each in slices], [x.T for x in layers if x is not None]
    raise InputError(
        "A DICOM SEG lies on its scan's own slices, and these labels do not, "
        "or the scan's files have moved since they were read."
    )


def _segments(volume: Volume, layers: list[Array]) -> list[Segment]:
    legend = volume.legend
    for number, layer in enumerate(layers):
        names = legend.names(number) | (volume.record.names if volume.record else {})
        legend = legend.updated(number, {n: names.get(n, "") for n in label_sizes(layer)}, {})
    found = [segment for segment in legend.segments if segment.layer < len(layers)]
    return found or [Segment(1)]


def _described(number: int, segment: Segment) -> Any:
    colour = segment.colour or usual_entry(segment.label).colour
    rgb = np.rint(255 * np.clip(colour[:3], 0, 1)).astype(int).tolist()
    item = highdicom.seg.SegmentDescription(
        number,
        short_name(segment.name, segment.label),
        _TISSUE,
        _TISSUE,
        "SEMIAUTOMATIC",
        highdicom.AlgorithmIdentificationSequence(_PRODUCT, _FAMILY, version(_PRODUCT)),
        display_color=highdicom.color.CIELabColor.from_rgb(*rgb),
    )
    item.SegmentDescription = DESCRIPTION.format(segment.label, segment.name[:240])
    return item
