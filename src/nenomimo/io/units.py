"""Lengths as file headers spell them."""

MILLIMETRES = {
    **dict.fromkeys(("m", "meter"), 1000.0),
    **dict.fromkeys(("in", "inch"), 25.4),
    "cm": 10.0,
    **dict.fromkeys(("mm", "millimeter"), 1.0),
    **dict.fromkeys(("µm", "μm", "um", "\\u00B5m", "micron", "microns"), 1e-3),
    "nm": 1e-6,
}
