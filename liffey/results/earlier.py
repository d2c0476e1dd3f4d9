"""The results of an earlier run in the same folder.

A finished run's last until a new run's are whole. A stopped run's are never erased.
"""

import json
import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from glob import escape
from itertools import count
from pathlib import Path

from liffey.results.kept import KEPT
from liffey.storage.days import day_files
from liffey.storage.names import DETAILS, INTERVALS, PROGRESS, REJECTED, SUMMARY, UPDATES
from liffey.storage.partial import writing

_log = logging.getLogger("liffey")


def keep_stopped(folder: Path) -> None:
    """Move a stopped run's files to a new folder, where they can be read and it can resume.

    A history that cannot resume has published nothing, so its files are left to be replaced.
    """
    try:
        progress = json.loads((folder / PROGRESS).read_bytes())
        names = progress["files"] if progress["live"] or progress["resumable"] else []
    except (OSError, ValueError, KeyError, TypeError):  # The first release wrote no progress.
        names = [
            INTERVALS,
            UPDATES,
            REJECTED,
            KEPT,
            *(f.stem for f in folder.glob("*.csv.partial")),
        ]
    finished, paths = {folder / name for name in _names(folder)}, []
    for path in (folder / name for name in names if ".." not in name):
        paths += [path.with_name(f"{path.name}.partial"), *day_files(path)]
        if not (folder / SUMMARY).exists():
            paths.append(path)
    with writing(folder):
        if own := [path for path in paths if path.is_file() and path not in finished]:
            ledgers = [path for name in names for path in folder.glob(f".{escape(name)}.*")]
            own += [
                path for path in (*ledgers, *folder.glob(f"{DETAILS}*")) if path not in finished
            ]
            free = (folder / ("stopped" if n == 1 else f"stopped-{n}") for n in count(1))
            target = next(path for path in free if not path.exists())
            _move([*(str(path.relative_to(folder)) for path in own), PROGRESS], folder, target)
            _log.warning("%s had the results of a stopped run. They are now in %s.", folder, target)
        (folder / PROGRESS).unlink(missing_ok=True)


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
