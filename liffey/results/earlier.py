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
from liffey.storage.names import CHANGES, DETAILS, PROGRESS, REJECTED, SUMMARY, UPDATES
from liffey.storage.partial import writing

_log = logging.getLogger("liffey")


def keep_stopped(folder: Path) -> None:
    """Move a stopped run's files to a new folder, where they can be read and it can resume."""
    names, finished = _stopped_names(folder), set(_names(folder))
    paths = []
    for path in (folder / name for name in names):
        paths += [path.with_name(f"{path.name}.partial"), *day_files(path)]
        paths += [] if finished else [path]

    def own(paths: Iterable[Path]) -> list[str]:
        found = (str(path.relative_to(folder)) for path in paths if path.is_file())
        return [name for name in found if name not in finished]

    with writing(folder):
        if files := own(paths):
            ledgers = [path for name in names for path in folder.glob(f".{escape(name)}.*")]
            files += own([*ledgers, *folder.glob(f"{DETAILS}*"), folder / CHANGES])
            free = (folder / ("stopped" if n == 1 else f"stopped-{n}") for n in count(1))
            target = next(path for path in free if not path.exists())
            _move([*files, PROGRESS], folder, target)
            _log.warning("%s had the results of a stopped run. They are now in %s.", folder, target)
        (folder / PROGRESS).unlink(missing_ok=True)


def _stopped_names(folder: Path) -> list[str]:
    """Return a stopped run's files. A history that cannot resume has published nothing."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        progress = json.loads((folder / PROGRESS).read_bytes())
        published = progress["live"] or progress["resumable"]
        return _inside(folder, progress["files"] if published else [])
    # The first release wrote no progress.
    growing = [path.stem for path in folder.glob("*.csv.partial")]
    return [*growing, UPDATES, REJECTED, KEPT] if growing else []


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
        return [SUMMARY, *_inside(folder, json.loads((folder / SUMMARY).read_bytes())["files"])]
    return []


def _inside(folder: Path, names: Iterable[str]) -> list[str]:
    return [name for name in names if folder.resolve() in (folder / name).resolve().parents]


def _move(names: Iterable[str], source: Path, target: Path) -> None:
    for name in names:
        if (source / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).replace(target / name)
