"""Passes in soccer, found in tracked positions by detectors that run in possible worlds.

`python -m bytewax.run flows.soccer_flow` runs it, as LIFFEY_CONFIG and LIFFEY_OUT say.
"""

import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bytewax.dataflow import Dataflow

from flows.soccer import rules, tables
from flows.soccer.hooks import PASSES, PassHooks
from flows.soccer.scene import write_scene
from flows.soccer.settings import Settings
from flows.soccer.survey import surveyed
from liffey.clock.inputs import open_inputs
from liffey.errors import UserError
from liffey.runtime.dataflow import build_job
from liffey.runtime.job import Job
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


def make_job(settings: Settings, sources: Mapping[str, Any] | None = None) -> Job:
    inputs = open_inputs(settings, [tables.POSITIONS], sources)
    if not inputs:
        raise UserError("The settings have no [positions], so there is nothing to read.")
    return Job(
        "flows.soccer_flow",
        settings,
        inputs,
        fluents=(),
        tables={PASSES: tables.passes_table(rules.passes(settings), settings.per)},
        times=tables.seconds,
        hooks=[PassHooks(settings)],
    )


def build_flow(
    settings: Settings,
    sources: Mapping[str, Any] | None = None,
    sinks: Sequence[Any] = (),
    out: Path | str | None = None,
) -> Dataflow:
    """Return the dataflow. `sources` and `sinks` are Bytewax's; `out` is a results folder."""
    return build_job(make_job(settings, sources), out, sinks)


def __getattr__(name: str) -> Dataflow:
    if name != "flow":
        raise AttributeError(name)
    return flow_from_environment(lambda config, out: make_job(load_settings((), out, (), config)))
