"""Writes docs/settings.md from the settings models. A test checks that it is current."""

import json
from pathlib import Path
from typing import get_args

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from flows.dublin.field_settings import FieldSettings
from flows.dublin.settings import Settings, Thresholds
from flows.dublin.timetable_settings import TimetableSettings
from liffey.alerts import AlertSettings
from liffey.formats.tables import TableSettings
from liffey.sinks import SinkSettings
from liffey.sources.settings import KafkaSourceSettings, StreamSettings

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
_TOP = """\
# Settings

<!-- Made by `python -m scripts.settings_page`. Edit the models, not this page. -->

A city is a TOML file, which [`liffey init`](your-city.md) writes for you. Paths are relative to it.
`--set KEY=VALUE` overrides any setting, with a dotted key and a TOML value or a bare word, as in
`--set thresholds.late=300`. An unknown key is an error. Its paths too are relative to the file, or
with no file to the current folder.

```toml
timezone = "Europe/Dublin"

[buses]
path = "siri.*.csv.gz"

[places]
path = "sites.csv"
rename = { SiteID = "place" }
```
"""
_SECTIONS: list[tuple[str, str, type[BaseModel], type[BaseModel]]] = [
    ("At the top", "", Settings, BaseModel),
    ("Tables", "`[buses]`, `[readings]`, `[sensors]` and `[places]`.", TableSettings, BaseModel),
    ("Streams", "`[buses]` and `[readings]` take these too.", StreamSettings, TableSettings),
    ("Kafka", "`kafka` in a stream. A sink's has the first three.", KafkaSourceSettings, BaseModel),
    ("Sinks", "Each `[[sinks]]`.", SinkSettings, BaseModel),
    ("Alerts", "Each `[[alerts]]`, for [alerts](alerts.md).", AlertSettings, BaseModel),
    ("Thresholds", "`[thresholds]`, for [the paper's rules](rules.md).", Thresholds, BaseModel),
    ("Field rules", "`[field]`, for [the field rules](field-rules.md).", FieldSettings, BaseModel),
    ("Timetable", "`[timetable]`, for [stop visits](timetable.md).", TimetableSettings, BaseModel),
]


def _row(name: str, field: FieldInfo) -> str:
    default, text = field.default, field.description or ""
    shown = f"`{json.dumps(default)}`" if isinstance(default, str | int | float) else ""
    shown = f"`{list(default)}`" if isinstance(default, tuple) and default else shown
    kinds = get_args(field.annotation)
    choices = [c for kind in kinds for c in (get_args(kind) or [kind]) if isinstance(c, str)]
    if len(choices) > 1:
        text += f" One of {', '.join(f'`{choice}`' for choice in choices)}."
    return f"| `{name}` | {shown} | {text.replace('|', '&#124;')} |\n"


def page() -> str:
    text = _TOP
    for title, lead, model, base in _SECTIONS:
        text += f"\n## {title}\n\n" + (f"{lead}\n\n" if lead else "")
        text += "| key | default | meaning |\n|---|---|---|\n"
        inherited = {} if base is BaseModel else base.model_fields
        text += "".join(_row(n, f) for n, f in model.model_fields.items() if n not in inherited)
    return text


if __name__ == "__main__":
    PAGE.write_text(page())
