"""Results as separate messages, each with a key that is the same if it is ever sent again."""

import json
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

import polars as pl

from liffey.results import Published, jsonl_bytes
from liffey.sinks.settings import Send

_AT_ONCE = 20_000


def tables(published: Published, send: Send) -> list[pl.DataFrame]:
    """Return what a tick gives a sink. Each kind of event has columns of its own."""
    if send == "events":
        return [events.rows for events in published.events]
    return [getattr(published, send)]


def messages(published: Published, send: Send) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each row's entity, and the row as JSON spells it, with a `key` added."""
    if send != "events":
        for message in keyed(getattr(published, send)):
            yield message["entity"], message
        return
    for rows, key in published.events:
        for message in keyed(rows):
            yield "|".join(str(message[column]) for column in key), message


def keyed(rows: pl.DataFrame) -> Iterator[dict[str, Any]]:
    # The entity comes last, because it alone may hold any character.
    parts = ["fluent", "value", "start", "entity"]
    if "op" in rows.columns:
        parts = ["query", "op", "fluent", "value", "start", "end", "entity"]
    for some in rows.iter_slices(_AT_ONCE):
        for line in jsonl_bytes(some).splitlines():
            message = json.loads(line)
            if "event" in message:  # Only all of its columns tell two events of one moment apart.
                digest = blake2b(line, digest_size=8).hexdigest()
                message["key"] = f"{message['event']}/{message['time']}/{digest}"
            else:
                found = (message[part] for part in parts)
                message["key"] = "/".join("" if each is None else str(each) for each in found)
            yield message


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
