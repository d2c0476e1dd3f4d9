"""What a run's state depends on, and how a run that resumes it may differ."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from liffey.errors import UserError
from liffey.storage.names import SUMMARY
from liffey.storage.partial import checksum
from operators.graph.identity import affected, changed_by_user, manifest

if TYPE_CHECKING:
    from liffey.runtime.application import Application

FORMAT = 2
_FREE = re.compile(
    r"^(idle|speed|metrics_port|batch_rows|snapshot_interval|shards|format|folder|keep_days)$"
    r"|\.(interval|timeout)$|\.(headers|kafka\.brokers|kafka\.config)\b"
)
"""The settings that do not change the results, such as how a source is reached."""


def basis(app: "Application", shards: int) -> dict[str, Any]:
    """Return all that the state depends on. Files count by name and content, wherever they are."""
    return {
        "format": FORMAT,
        "settings": {"shards": shards, **_settings(app)},
        "given": ["shards", *_settings(app, given=True)],
        "rules": manifest(app.outputs, is_built_in(app)),
        "reported": list(app.outputs),
        "files": [[path.name, *checksum(path)] for path in app.files],
    }


def is_built_in(app: "Application") -> bool:
    return app.name.startswith("flows.")


def _settings(app: "Application", given: bool = False) -> dict[str, Any]:
    flat = _flat(app.settings.model_dump(mode="json", exclude_unset=given))
    return {key: value for key, value in flat if not _FREE.search(key)}


def _flat(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flat(item, f"{key}.{name}" if key else str(name))
    else:
        yield key, Path(value).name if isinstance(value, str) and value.startswith("/") else value


def check(what: str, saved: Mapping[str, Any] | None, now: Mapping[str, Any] | None) -> None:
    """Refuse to resume from a snapshot of a run that differs from this one."""
    if not (saved and now):
        return
    if saved["format"] == 1:
        raise UserError(
            f"{what} is from an earlier release. To upgrade it, run this once with its folder "
            "in the environment variable BYTEWAX_RECOVERY_DIRECTORY."
        )
    refuse(what, differences(what, saved, now), saved, now)


def differences(what: str, saved: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """Return what the user has changed: settings, files and rules."""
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
    if saved["format"] > 1:
        changes += changed_by_user(saved["rules"], now["rules"])
    return changes


def refuse(
    what: str, changes: Sequence[str], saved: Mapping[str, Any], now: Mapping[str, Any]
) -> None:
    if not changes:
        return
    rules = affected(saved["rules"], now["rules"]) if saved["format"] > 1 else []
    rules.sort(key=lambda name: name not in now["reported"])
    rules = [name for name in rules if not any(f"the rule {name} has" in c for c in changes)]
    reach = f" That changes {_some(rules, ', ', 12)}." if rules else ""
    raise UserError(
        f"{what} is from a different run: {_some(changes, '; ', 3)}.{reach} "
        "Undo that to resume, or use a new state folder to start again."
    )


def _some(items: Sequence[str], separator: str, most: int) -> str:
    more = f"{separator}and {len(items) - most} more" if len(items) > most else ""
    return separator.join(items[:most]) + more


def has_results(out: Path, app: "Application") -> bool:
    """Say whether the folder has this job's finished results, and not another's."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        summary = json.loads((out / SUMMARY).read_bytes())
        theirs, given = dict(_flat(summary["settings"])), _settings(app, given=True)
        alike = all(theirs.get(key) == value for key, value in given.items())
        return alike and summary["inputs"] == app.record["inputs"]
    return False
