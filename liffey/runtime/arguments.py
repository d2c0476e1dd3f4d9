"""The FILE arguments of an application's command, as settings."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from liffey.errors import UserError
from liffey.formats import rtec
from liffey.formats.tables import TableSettings, list_files
from liffey.runtime.streams import Stream


def as_settings(
    files: Sequence[Path | str], streams: Mapping[str, Stream]
) -> tuple[Path | None, list[str]]:
    """Return the settings file among the arguments, and `KEY=VALUE` overrides for the others."""
    configs = [Path(file) for file in files if str(file).lower().endswith(".toml")]
    if len(configs) > 1:
        raise UserError(f"{configs[0]} and {configs[1]} are both settings files. Give one.")
    paths: dict[str, list[str]] = {}
    for file in files:
        for key, path in _placed(str(file), streams) if Path(file) not in configs else ():
            paths.setdefault(key, []).append(path)
    empty = paths.pop("", [])
    return configs[0] if configs else None, [
        f"{key}={json.dumps(found, ensure_ascii=False)}"
        for key, found in (paths or ({"rtec": empty} if empty else {})).items()
    ]


def _placed(argument: str, streams: Mapping[str, Stream]) -> list[tuple[str, str]]:
    """Return the setting for each file that an argument names. An empty file has none."""
    name, equals, pattern = argument.partition("=")
    if equals and name in streams:
        path = pattern if pattern == "-" else str(Path(pattern).absolute())
        return [(f"{streams[name].section}.path", path)]
    placed = []
    for file in list_files(TableSettings(path=argument)):
        is_rtec, stem = rtec.looks_like(file, streams), file.name.partition(".")[0]
        stream = streams.get(next(iter(streams)) if len(streams) < 2 else stem)
        if is_rtec is None or is_rtec:
            placed.append(("rtec" if is_rtec else "", str(file.absolute())))
        elif stream:
            placed.append((f"{stream.section}.path", str(file.absolute())))
        else:
            raise UserError(
                f"{file}: it is not in RTEC's format, name|arrival|time|arguments, and its "
                f"name is no stream's. For a table, write STREAM={file}, with one of "
                f"{', '.join(streams)}."
            )
    return placed
