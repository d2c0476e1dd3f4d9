"""From settings to a source. Each kind is imported only when it is used."""

from pathlib import Path
from typing import Any

from bytewax.inputs import DynamicSource, FixedPartitionedSource

from liffey.errors import UserError
from liffey.formats.schema import Block, Schema
from liffey.formats.tables import TableSettings
from liffey.services import plugins
from liffey.sources.settings import StreamSettings


def adapt(
    source: FixedPartitionedSource[Any, Any] | DynamicSource[Any],
    schema: Schema,
    timezone: str = "UTC",
    settings: TableSettings | None = None,
) -> FixedPartitionedSource[Block, Any]:
    """Wrap a source of dicts, pydantic models, dataclasses or JSON texts, one for each row."""
    from liffey.sources.custom import CustomSource

    if not isinstance(source, FixedPartitionedSource | DynamicSource):
        raise UserError(
            f"The source of {schema.name} is a {type(source).__name__}. "
            "It must be a Bytewax FixedPartitionedSource or DynamicSource."
        )
    return CustomSource(source, schema, timezone, settings or TableSettings())


def open_live(
    settings: StreamSettings, schema: Schema, timezone: str = "UTC", folder: Path | None = None
) -> FixedPartitionedSource[Block, Any]:
    """Return the source that live settings describe. Nothing is read until a part is asked for.

    `folder` is that of the settings file, where the module of a user's own source may lie.
    """
    if settings.source:
        kinds = FixedPartitionedSource, DynamicSource
        source = plugins.load(settings.source, settings.options, kinds, folder)
        return adapt(source, schema, timezone, settings)
    if settings.kafka:
        from liffey.sources.kafka import kafka_source

        return kafka_source(settings.kafka, settings, schema, timezone)
    if settings.url:
        from liffey.sources.web.polling import polled_source

        return polled_source(settings.url, settings, schema, timezone)
    if settings.stdin:
        from liffey.sources.stdin import stdin_source

        return stdin_source(settings, schema, timezone)
    if settings.follow:
        from liffey.sources.following.follow import followed_source

        return followed_source(settings, schema, timezone)
    raise UserError(f"[{schema.name}] names no live source. Set follow, url, kafka or source.")
