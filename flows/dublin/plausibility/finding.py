"""Something about the inputs that the user must be told."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

Remedy = Mapping[str, Any]
"""Settings for a table's section."""


@dataclass(frozen=True)
class Finding:
    kind: str
    table: str | None
    message: str
    remedies: tuple[Remedy, ...] = ()
    """The settings that may mend it, the likeliest first."""
    settled: bool = False
    """Whether the file leaves no doubt, so that a remedy which ends the finding is right."""

    def record(self) -> dict[str, str | None]:
        setting = written(self.remedies[0]) if self.remedies else None
        return {"kind": self.kind, "table": self.table, "message": self.message, "setting": setting}


def written(remedy: Remedy) -> str:
    """Return one setting as a line of TOML."""
    import tomlkit

    ((name, value),) = remedy.items()
    if isinstance(value, Mapping):
        pairs = (tomlkit.dumps({key: each}).strip() for key, each in value.items())
        return f"{name} = {{ {', '.join(pairs)} }}"
    return tomlkit.dumps({name: value}).strip()


def advice(table: str, *remedies: Remedy) -> str:
    return f"set {' or '.join(map(written, remedies))} in [{table}]"


def some(names: Iterable[str]) -> str:
    ordered = sorted(names)
    return ", ".join(name[:40] for name in ordered[:3]) + (", ..." if len(ordered) > 3 else "")
