"""A decoder for pydicom, through imagecodecs. gdcm's would end the process on a damaged image."""

from typing import Any

import imagecodecs
from pydicom import uid
from pydicom.pixels import get_decoder

_NAME = "nenomimo"
_DECODERS: dict[str, Any] = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, imagecodecs.jpeg_decode),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, imagecodecs.jpegls_decode),
    **dict.fromkeys(
        (uid.JPEG2000Lossless, uid.JPEG2000, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K),
        imagecodecs.jpeg2k_decode,
    ),
}
DECODER_DEPENDENCIES = dict.fromkeys(_DECODERS, ("imagecodecs",))  # pydicom asks for this


def is_available(syntax: str) -> bool:
    """pydicom asks for this too."""
    return syntax in _DECODERS


def decode_frame(source: bytes, runner: Any) -> bytes:
    """One frame's pixels, as wide as the header allots, and in RGB if they have colours."""
    decode = _DECODERS[runner.transfer_syntax]
    # A JPEG with no mark of its colours would be taken for YCbCr.
    plain = decode is imagecodecs.jpeg_decode and runner.photometric_interpretation == "RGB"
    pixels = decode(source, **({"colorspace": "RGB", "outcolorspace": "RGB"} if plain else {}))
    if pixels.ndim == 3:
        runner.set_options(photometric_interpretation="RGB", planar_configuration=0)
    return pixels.astype(f"<{pixels.dtype.kind}{runner.bits_allocated // 8}").tobytes()


def plugin_for(syntax: str) -> str:
    """The name of the plugin that pydicom should decode with. Empty leaves the choice to it."""
    if not is_available(syntax):
        return ""
    if _NAME not in (decoder := get_decoder(syntax)).available_plugins:
        decoder.add_plugin(_NAME, (__name__, "decode_frame"))
    return _NAME
