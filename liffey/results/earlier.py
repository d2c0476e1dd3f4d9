"""The results of an earlier run in the same folder, which last until a new run's are whole."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from liffey.storage.names import SUMMARY
from liffey.storage.partial import writing


def set_aside(folder: Path) -> None:
    """Move them to `previous`, to make way for a live run."""
    with writing(folder):
        _move(_names(folder), folder, folder / "previous")


@contextmanager
def replaced(folder: Path) -> Iterator[None]:
    """Take them away, and put them back if writing the new ones fails."""
    names, aside = _names(folder), folder / "replaced.partial"
    try:
        _move(names, folder, aside)
        yield
    except BaseException:
        _move(reversed(names), aside, folder)
        shutil.rmtree(aside, ignore_errors=True)
        raise
    shutil.rmtree(aside, ignore_errors=True)


def _names(folder: Path) -> list[str]:
    """Return the finished run's files. Its summary is first: without that it is not finished."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        names, inside = json.loads((folder / SUMMARY).read_bytes())["files"], folder.resolve()
        return [SUMMARY, *(name for name in names if inside in (folder / name).resolve().parents)]
    return []


def _move(names: Iterable[str], source: Path, target: Path) -> None:
    for name in names:
        if (source / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).replace(target / name)
