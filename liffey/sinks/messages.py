"""Results as separate messages, each with a key that is the same if it is ever sent again."""

import json
from typing import Any

import polars as pl

from liffey.results import jsonl_bytes


def messages(rows: pl.DataFrame) -> list[dict[str, Any]]:
    """Return intervals or updates as `updates.jsonl` spells them, with a `key` added."""
    found = [json.loads(line) for line in jsonl_bytes(rows).splitlines()] if rows.height else []
    # The entity comes last, because it alone may hold any character.
    parts = ["fluent", "value", "start", "entity"]
    if "op" in rows.columns:
        parts = ["query", "op", "fluent", "value", "start", "end", "entity"]
    for message in found:
        message["key"] = "/".join(
            "" if message[part] is None else str(message[part]) for part in parts
        )
    return found


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
