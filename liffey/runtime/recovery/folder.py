"""The folder of `--state`: Bytewax's snapshots, and a record of the run that they are from."""

import json
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from bytewax.recovery import RecoveryConfig, init_db_dir

from liffey.errors import UserError
from liffey.runtime.recovery.basis import differences, refuse
from liffey.storage.partial import write_whole, writing

if TYPE_CHECKING:
    from liffey.runtime.application import Application


def saved_shards(folder: Path) -> int | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return int(json.loads((folder / "state.json").read_bytes())["settings"]["shards"])
    return None


def open_state(folder: Path, app: "Application") -> None:
    """Set the folder up, or check that it is this run's and bring it to the present format."""
    record, store, now = folder / "state.json", folder / "bytewax", app.basis
    assert now is not None
    if record.exists():
        what = f"The state in {folder}"
        try:
            saved = json.loads(record.read_bytes())
            changes = differences(what, saved, now)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise UserError(f"{record} is damaged. Use a new state folder.") from None
        refuse(what, changes, saved, now)
        if not any(store.glob("*.sqlite3")):
            raise UserError(f"{store} has lost its snapshots. Use a new state folder.")
        if saved["format"] == 1:
            _upgrade(store, app)
    else:
        with writing(folder):
            # The record is written last, so anything here is from a set-up that was cut short.
            shutil.rmtree(store, ignore_errors=True)
            store.mkdir()
            init_db_dir(store, 1)  # type: ignore[no-untyped-call]
    write_whole(record, json.dumps(now, indent=1).encode())


def upgrade_if_named(app: "Application") -> None:
    """Where someone else starts Bytewax, upgrade the recovery folder that it was told of."""
    main, folder = sys.modules["__main__"], os.environ.get("BYTEWAX_RECOVERY_DIRECTORY")
    if getattr(getattr(main, "__spec__", None), "name", None) == "bytewax.run":
        folder = main._parse_args().recovery_directory
    if folder and app.resumable:
        _upgrade(Path(folder), app)


def _upgrade(store: Path, app: "Application") -> None:
    from liffey.runtime.recovery.format1 import upgrade

    upgrade(store, app)


def config(folder: Path | None) -> RecoveryConfig | None:
    return RecoveryConfig(folder / "bytewax") if folder else None  # type: ignore[no-untyped-call]
