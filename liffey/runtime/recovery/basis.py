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
    r"|\.(interval|timeout|webhook)$|\.(headers|kafka\.brokers|kafka\.config)\b"
)
"""The settings that do not change the results, such as how a source is reached."""
_FIXED = ("shards", "step", "times", "keep_input")
"""The settings that a job keeps for life. Its `window` may shrink, but not grow."""


def basis(app: "Application") -> dict[str, Any]:
    """Return all that the state depends on. Files count by name and content, wherever they are."""
    return {
        "format": FORMAT,
        "settings": {"shards": app.shards, **_settings(app)},
        "given": ["shards", *_settings(app, given=True)],
        "rules": manifest(app.outputs, is_built_in(app)),
        "reported": list(app.outputs),
        "tables": {} if is_built_in(app) else {n: [*t.columns] for n, t in app.tables.items()},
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


def differences(what: str, saved: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """Return what the user has changed: settings, files and rules."""
    if saved["format"] > FORMAT:
        raise UserError(f"{what} has format {saved['format']}: it needs a newer Liffey.")
    # A default that differs between releases is no change of the user's.
    old, new = saved["settings"], now["settings"]
    given = dict.fromkeys([*saved["given"], *now["given"]])
    keys = [key for key in given if old.get(key) != new.get(key)]
    changes = [f"{key} was {old.get(key)!r} and is {new.get(key)!r}" for key in keys]
    for key, change in zip(keys, changes, strict=True):
        if key in _FIXED or (key == "window" and new[key] > old[key]):
            raise UserError(
                f"{what} is from a different run: {change}. A job cannot carry on with that "
                "change. Undo it to resume, or use a new state folder to start again."
            )
    for name, columns in saved.get("tables", {}).items():
        if now["tables"].get(name, columns) != columns:
            raise UserError(
                f"{what} is from a different run: {name} has the columns {', '.join(columns)}, and "
                "its rule now gives others. Undo that, or give the rule a new name and a new file."
            )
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
    what: str,
    changes: Sequence[str],
    saved: Mapping[str, Any],
    now: Mapping[str, Any],
    flag: str = "--accept-changes",
) -> None:
    if not changes:
        return
    rules = affected(saved["rules"], now["rules"]) if saved["format"] > 1 else []
    rules.sort(key=lambda name: name not in now["reported"])
    rules = [name for name in rules if not any(f"the rule {name} has" in c for c in changes)]
    reach = f" That changes {_some(rules, ', ', 12)}." if rules else ""
    advice = f"Undo that to resume, or carry on with {flag}: what has changed then starts afresh."
    if saved["format"] == 1:
        advice = (
            "Undo that to resume. The state is from an earlier release: once it has been resumed "
            f"as it was, {flag} lets the job carry on with a change."
        )
    raise UserError(f"{what} is from a different run: {_some(changes, '; ', 3)}.{reach} {advice}")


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
