"""`alerts.jsonl`. What has been said cannot be unsaid, so a resumed run never cuts it back."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from liffey.storage.days import keep_aside
from liffey.storage.partial import writing

NAME = "alerts.jsonl"


class Journal:
    """It is opened for each write, so it may be moved away at any time. `size` is its state."""

    def __init__(self, folder: Path, size: int | None) -> None:
        self._path, self.size = folder / NAME, size or 0
        if size is None:
            keep_aside(self._path)
        with writing(self._path):
            folder.mkdir(parents=True, exist_ok=True)
            self._path.touch()

    def since_snapshot(self) -> list[dict[str, Any]]:
        """Return the alerts that a killed run gave after its last snapshot."""
        with writing(self._path), self._path.open("r+b") as file:
            began = file.seek(self.size if self.size <= self._path.stat().st_size else 0)
            whole = file.read().rpartition(b"\n")[0]
            self.size = file.truncate(began + len(whole) + bool(whole))
        return [json.loads(line) for line in whole.splitlines()]

    def append(self, lines: Sequence[bytes]) -> None:
        with writing(self._path), self._path.open("ab") as file:
            file.write(b"".join(line + b"\n" for line in lines))
            file.flush()
            os.fsync(file.fileno())
            self.size = file.tell()
