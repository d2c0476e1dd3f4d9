"""Passes in soccer, found in tracked positions by detectors that run in possible worlds.

`python -m bytewax.run flows.soccer_flow` runs it, as LIFFEY_CONFIG and LIFFEY_OUT say.
"""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

from bytewax.dataflow import Dataflow

from flows.soccer.application import SoccerApplication
from flows.soccer.scene import write_scene
from flows.soccer.settings import Settings
from flows.soccer.survey import surveyed
from liffey.runtime.settings import load
from liffey.runtime.workers.launch import flow_from_environment

__all__ = ["Settings", "build_flow", "load_settings"]

log = logging.getLogger("liffey")


def load_settings(
    files: Sequence[Path | str] = (),
    out: Path | str = "out",
    overrides: Sequence[str] = (),
    config: Path | None = None,
) -> Settings:
    """Return the settings for these files. With no input, a scene is written to `out` and used."""
    if files:
        paths = json.dumps([str(file) for file in files], ensure_ascii=False)
        overrides = [f"positions.path={paths}", *overrides]
    settings = load(Settings, config, overrides)
    if settings.positions is None:
        scene = write_scene(Path(out).absolute() / "scene")
        log.info("No positions were given, so this is the simulated scene in %s.", scene.parent)
        return load_settings([scene], out, overrides, config)
    return settings if settings.positions.live else surveyed(settings, settings.positions)


application = SoccerApplication()
build_flow, make_job = application.build_flow, application.configured


def __getattr__(name: str) -> Dataflow:
    if name != "flow":
        raise AttributeError(name)
    return flow_from_environment(
        application, lambda config, out: load_settings((), out, (), config)
    )
