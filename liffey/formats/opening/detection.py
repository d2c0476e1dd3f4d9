"""Telling a file's format from its content."""

import re

from liffey.errors import UserError
from liffey.formats.opening.files import ZIP
from liffey.formats.opening.text import decode
from liffey.formats.settings import TableSettings

_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_OTHERS = {
    b"BZh": "bzip2",
    b"\xfd7zXZ": "xz",
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"7z\xbc\xaf": "7-Zip",
    b"Rar!": "RAR",
    b"\x1f\x8b": "gzip twice over",
}
CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19]")


def table_format(name: str, head: bytes, settings: TableSettings) -> str | None:
    """Return the format of a file that is no feed, or None if it is empty."""
    text = decode(head, settings.encoding).lstrip()
    if not text and len(head) < 1024:
        return None
    if settings.format:
        return settings.format
    if head.startswith(b"PAR1"):
        return "parquet"
    if head.startswith((*ZIP, _OLD_WORKBOOK)):
        return "xlsx"
    for magic, packing in _OTHERS.items():
        if head.startswith(magic):
            raise UserError(f"{name}: it is packed with {packing}. Unpack it, or use gzip or zip.")
    if text.startswith("<"):
        raise UserError(f"{name}: this is XML or HTML, but not SIRI-VM. Save the table as CSV.")
    if 20 * len(CONTROLS.findall(text[:4096])) > len(text[:4096]):
        raise UserError(
            f"{name}: this is not text or a format that is known. If it is text, "
            'set the table\'s encoding, as in encoding = "utf-16-le".'
        )
    if re.search(r'"type"\s*:\s*"Feature(Collection)?"', text):
        return "geojson"
    if re.match(r"\[\s*[\[{\]]", text):
        return "json"
    lines = [line for line in re.split(r"[\r\n]+", text, maxsplit=20)[:20] if line.strip()]
    objects = sum(line.startswith("{") and line.rstrip().endswith("}") for line in lines)
    if text.startswith("{"):
        wraps_list = len(lines) == 1 and re.search(r"\[\s*\{", text)
        return "jsonl" if objects and not wraps_list else "json"
    return "jsonl" if 2 * objects > len(lines) else "csv"
