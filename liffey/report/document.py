"""One HTML file that holds its styles, scripts, data and map library, and may fetch no others."""

import hashlib
import html
import json
import re
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import quote

from liffey.errors import UserError

_LEAFLET = "django-js-lib-leaflet"
_TILES = "https://tile.openstreetmap.org"


def json_text(data: Any) -> str:
    """Return JSON that cannot end the script element which holds it."""
    text = json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.replace("<", "\\u003c")


def document(folder: Path, data: str) -> bytes:
    """Fill the folder's page.html with its styles, its ES modules, and `json_text` data.

    A module is imported as `page/` and its path. An import map holds each as a data URL.
    """
    modules = {
        f"page/{path.relative_to(folder).as_posix()}": "data:text/javascript;charset=utf-8,"
        + re.sub(r"[%#\n\t]", lambda found: quote(found[0]), path.read_text("utf-8"))
        for path in sorted(folder.rglob("*.js"))
    }
    styles = [path.read_text("utf-8") for path in sorted(folder.rglob("*.css"))]
    # Imports inherit a nonce, as they do not a hash. No text in the data can hold its own digest.
    nonce = hashlib.sha256(data.encode()).hexdigest()
    policy = (
        f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; "
        f"img-src data: {_TILES}; connect-src 'self'; base-uri 'none'; form-action 'none'"
    )
    page = Template((folder / "page.html").read_text("utf-8"))
    return page.substitute(
        policy=policy,
        nonce=nonce,
        styles="\n".join([_leaflet("leaflet.css"), *styles]),
        licence=html.escape(_leaflet("LICENSE")),
        data=data,
        library=re.sub(r"//# sourceMappingURL=.*", "", _leaflet("leaflet.js")),
        modules=json_text({"imports": modules}),
    ).encode()


def _leaflet(name: str) -> str:
    try:
        files = distribution(_LEAFLET).files or []
    except PackageNotFoundError:
        files = []
    for file in files:
        if file.name == name:
            return file.read_text("utf-8")
    raise UserError(f"The page needs Leaflet's {name}. Install it: pip install {_LEAFLET}")
