"""DICOM, through pydicom. Nothing but geometry and pixels is kept, and the files' paths.

Messages end up in tables and reports. So none may quote text from a header, or the name of a file
in a folder: either can name the patient, in any spelling.
"""

import sys
import warnings
from importlib import import_module

_SHADOWS = ("dl", "DLFCN")


def _import_pydicom() -> None:
    """pydicom imports any gdcm, which takes a folder named dl for a module of Python 2."""
    for name in [name for name in sys.modules if name.startswith("pydicom.")]:
        del sys.modules[name]  # left by an import that failed for that reason, such as nibabel's
    before = {name: sys.modules[name] for name in _SHADOWS if name in sys.modules}
    sys.modules.update(dict.fromkeys(_SHADOWS))  # type: ignore[arg-type]
    try:
        import_module("pydicom")
    finally:
        for name in _SHADOWS:
            del sys.modules[name]
        sys.modules.update(before)


if "pydicom" not in sys.modules:
    _import_pydicom()

# They quote odd values in their warnings, and those may be the patient's name.
warnings.filterwarnings("ignore", module="pydicom|highdicom")
