"""Images and PDFs, made fit for a model. Run as a program, it prints a PDF's text."""

import hashlib
import io
import re
import sys
import warnings
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Final

from pilothouse.core.base.atomic import make_private, replace_file
from pilothouse.core.base.errors import ToolError

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_SIDE_PIXELS: Final = 1568
MAX_PIXELS: Final = 80_000_000
MAX_PDF_PAGES: Final = 1000
_MAX_PNG_BYTES: Final = 1 << 20
_PNG_SIGNATURE: Final = b"\x89PNG\r\n\x1a\n"
_PNG_CHUNK_FRAMING: Final = 12
"""A length and a type before the data, and a checksum after it."""
_MAX_MENDED_BYTES: Final = 32 << 20
_IMAGE_SIGNATURE: Final = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0", re.DOTALL
)
_IMAGE_FORMATS: Final = ("PNG", "JPEG", "GIF", "WEBP", "BMP")
# A process of its own, because only a process can be stopped in the middle of a hostile file.
PDF_READER: Final = (sys.executable, "-P", "-m", "pilothouse.core.system.media")
"""The command that prints a PDF's text. It takes the path and the number of lines wanted."""


def is_image(first_bytes: bytes) -> bool:
    return bool(_IMAGE_SIGNATURE.match(first_bytes))


def is_pdf(first_bytes: bytes) -> bool:
    return first_bytes.startswith(b"%PDF-")


def save_image(path: Path, folder: Path) -> tuple[Path, str]:
    """Saves a copy that every provider takes. Returns it, and the original's size in words."""
    image, dimensions = _load_scaled_down(path)
    data, extension = _encode(image)
    make_private(folder)
    copy = folder / f"{hashlib.sha256(data).hexdigest()[:16]}.{extension}"
    replace_file(copy, data, new_mode=0o600)
    return copy, dimensions


def _load_scaled_down(path: Path) -> tuple["Image", str]:
    from PIL import Image, ImageOps

    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(_mended(path) or path, formats=_IMAGE_FORMATS) as image,
        ):
            dimensions = f"{image.width}×{image.height}"
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"{dimensions} is over {MAX_PIXELS // 10**6} million pixels")
            image.thumbnail((MAX_SIDE_PIXELS, MAX_SIDE_PIXELS))
            return ImageOps.exif_transpose(image).convert("RGBA"), dimensions
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ToolError(f"{path.name} cannot be read as an image ({error}).") from None


def _mended(path: Path) -> io.BytesIO | None:
    """Returns a PNG without its optional chunks whose checksums are wrong, if it has any.

    Browsers pass over those, so such files are about. Pillow refuses them.
    """
    with path.open("rb") as file:
        if file.read(len(_PNG_SIGNATURE)) != _PNG_SIGNATURE:
            return None
        if path.stat().st_size > _MAX_MENDED_BYTES:
            return None
        chunks = file.read()
    kept = bytearray()
    start = 0
    while start < len(chunks):
        end = start + _PNG_CHUNK_FRAMING + int.from_bytes(chunks[start : start + 4])
        chunk = chunks[start:end]
        is_optional = chunk[4:5].islower()
        if not is_optional or zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:]):
            kept += chunk
        start = end
    return None if kept == chunks else io.BytesIO(_PNG_SIGNATURE + kept)


def _encode(image: "Image") -> tuple[bytes, str]:
    """Returns the image as a PNG, or as a JPEG if that is too large, with its file extension."""
    png = io.BytesIO()
    image.save(png, "png", compress_level=3)
    if png.tell() <= _MAX_PNG_BYTES:
        return png.getvalue(), "png"
    jpeg = io.BytesIO()
    image.convert("RGB").save(jpeg, "jpeg", quality=85)
    return jpeg.getvalue(), "jpeg"


def _print_pdf(path: str, lines_wanted: int) -> None:
    import logging

    from pypdf import PdfReader

    logging.disable()  # pypdf's warnings would end up among the text.
    pages = PdfReader(path).pages
    lines_printed = 0
    for number, page in enumerate(pages[:MAX_PDF_PAGES], 1):
        body = page.extract_text().strip() or "[No text on this page. It may be a scan.]"
        text = f"[Page {number} of {len(pages)}]\n{body}\n"
        sys.stdout.buffer.write(text.encode(errors="replace"))
        lines_printed += text.count("\n")
        if lines_printed > lines_wanted:
            return


if __name__ == "__main__":
    try:
        _print_pdf(sys.argv[1], int(sys.argv[2]))
    except Exception as error:
        # A damaged file can fail in any way, and that is no bug of ours. The model gets this line.
        raise SystemExit(f"\n{type(error).__name__}: {error}") from error
