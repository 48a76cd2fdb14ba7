"""Images and PDFs, made fit for a model. Run as a program, it prints a PDF's text."""

import hashlib
import io
import re
import sys
import warnings
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import make_private, replace_file
from pilothouse.core.base.errors import ToolError

LONGEST_SIDE: Final = 1568
MOST_PIXELS: Final = 80_000_000
MOST_PAGES: Final = 1000
_LARGEST_PNG: Final = 1 << 20
_IMAGE: Final = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0", re.DOTALL
)
_FORMATS: Final = ("PNG", "JPEG", "GIF", "WEBP", "BMP")
# A process of its own, because only a process can be stopped in the middle of a hostile file.
PDF_READER: Final = (sys.executable, "-P", "-m", "pilothouse.core.system.media")


def is_image(start: bytes) -> bool:
    return bool(_IMAGE.match(start))


def is_pdf(start: bytes) -> bool:
    return start.startswith(b"%PDF-")


def keep_image(path: Path, folder: Path) -> tuple[Path, str]:
    """Saves a copy that every provider takes. Returns it, and the original's size in words."""
    from PIL import Image, ImageOps

    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as opened:
            size = f"{opened.width}×{opened.height}"
            if opened.width * opened.height > MOST_PIXELS:
                raise ValueError(f"{size} is over {MOST_PIXELS // 10**6} million pixels")
            opened.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
            image = ImageOps.exif_transpose(opened).convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ToolError(f"{path.name} cannot be read as an image ({error}).") from None
    image.save(data := io.BytesIO(), kind := "png", compress_level=3)
    if data.tell() > _LARGEST_PNG:
        image.convert("RGB").save(data := io.BytesIO(), kind := "jpeg", quality=85)
    make_private(folder)
    copy = folder / f"{hashlib.sha256(data.getvalue()).hexdigest()[:16]}.{kind}"
    replace_file(copy, data.getvalue(), new_mode=0o600)
    return copy, size


def _print_pdf(path: str, lines_wanted: int) -> None:
    import logging

    from pypdf import PdfReader

    logging.disable()
    pages = PdfReader(path).pages
    for number, page in enumerate(pages[:MOST_PAGES], 1):
        text = page.extract_text().strip() or "[No text on this page. It may be a scan.]"
        text = f"[Page {number} of {len(pages)}]\n{text}\n"
        sys.stdout.buffer.write(text.encode(errors="replace"))
        if (lines_wanted := lines_wanted - text.count("\n")) < 0:
            return


if __name__ == "__main__":
    try:
        _print_pdf(sys.argv[1], int(sys.argv[2]))
    except Exception as error:  # A damaged file can fail in any way.
        sys.exit(f"\n{type(error).__name__}: {error}")
