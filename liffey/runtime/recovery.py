"""The state folder, and what must be the same for a run to resume. The rest is Bytewax's."""

import json
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bytewax.recovery import RecoveryConfig, init_db_dir

from liffey.errors import UserError
from liffey.storage.names import SUMMARY
from liffey.storage.partial import checksum, write_whole, writing
from operators.engine.dataflow import step_ids
from operators.graph.nodes import walk

if TYPE_CHECKING:
    from liffey.runtime.application import Application

FORMAT = 1
_FREE = re.compile(
    r"^(idle|speed|metrics_port|batch_rows|snapshot_interval|shards|format|folder)$"
    r"|\.(interval|timeout)$|\.(headers|kafka\.brokers|kafka\.config)\b"
)
"""The settings that do not change the results, such as how a source is reached."""


def basis(job: "Application", shards: int) -> dict[str, Any]:
    """Return all that the state depends on. Files count by name and content, wherever they are."""
    return {
        "format": FORMAT,
        "settings": {"shards": shards, **_settings(job)},
        "given": ["shards", *_settings(job, given=True)],
        "rules": sorted(step_ids(walk(job.outputs.values())).values()),
        "files": [[path.name, *checksum(path)] for path in job.files],
    }


def _settings(job: "Application", given: bool = False) -> dict[str, Any]:
    flat = _flat(job.settings.model_dump(mode="json", exclude_unset=given))
    return {key: value for key, value in flat if not _FREE.search(key)}


def _flat(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flat(item, f"{key}.{name}" if key else str(name))
    else:
        yield key, Path(value).name if isinstance(value, str) and value.startswith("/") else value


def check(what: str, saved: Mapping[str, Any] | None, now: Mapping[str, Any] | None) -> None:
    if not (saved and now):
        return
    if saved["format"] > FORMAT:
        raise UserError(f"{what} has format {saved['format']}: it needs a newer Liffey.")
    # A default that differs between releases is no change of the user's.
    old, new = saved["settings"], now["settings"]
    changes = [
        f"{key} was {old.get(key)!r} and is {new.get(key)!r}"
        for key in dict.fromkeys([*saved["given"], *now["given"]])
        if old.get(key) != new.get(key)
    ]
    files = {
        row[0]
        for a, b in ((saved, now), (now, saved))
        for row in a["files"]
        if row not in b["files"]
    }
    changes += [f"the input file {name} has changed" for name in sorted(files)]
    if not changes and saved["rules"] != now["rules"]:
        changes.append("the rules have changed")
    if changes:
        raise UserError(
            f"{what} is from a different run: {'; '.join(changes[:3])}. "
            "Undo that to resume, or use a new state folder to start again."
        )


def has_results(out: Path, job: "Application") -> bool:
    """Say whether the folder has this job's finished results, and not another's."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        summary = json.loads((out / SUMMARY).read_bytes())
        theirs, given = dict(_flat(summary["settings"])), _settings(job, given=True)
        alike = all(theirs.get(key) == value for key, value in given.items())
        return alike and summary["inputs"] == job.record["inputs"]
    return False


def saved_shards(folder: Path) -> int | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return int(json.loads((folder / "state.json").read_bytes())["settings"]["shards"])
    return None


def open_state(folder: Path, now: Mapping[str, Any] | None) -> None:
    """Set the folder up, or check that it is this run's."""
    record, store = folder / "state.json", folder / "bytewax"
    if record.exists():
        try:
            check(f"The state in {folder}", json.loads(record.read_bytes()), now)
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{record} is damaged. Use a new state folder.") from None
        if not any(store.glob("*.sqlite3")):
            raise UserError(f"{store} has lost its snapshots. Use a new state folder.")
        return
    with writing(folder):
        # The record is written last, so anything here is from a set-up that was cut short.
        shutil.rmtree(store, ignore_errors=True)
        store.mkdir()
        init_db_dir(store, 1)  # type: ignore[no-untyped-call]
    write_whole(record, json.dumps(now, indent=1).encode())


def config(folder: Path | None) -> RecoveryConfig | None:
    return RecoveryConfig(folder / "bytewax") if folder else None  # type: ignore[no-untyped-call]
