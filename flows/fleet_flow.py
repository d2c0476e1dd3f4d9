"""RTEC's city transport example, on RTEC's own files.

`python -m bytewax.run flows.fleet_flow` runs it, as LIFFEY_CONFIG and LIFFEY_OUT say.
"""

from collections.abc import Sequence
from pathlib import Path

from bytewax.dataflow import Dataflow

from flows.fleet.rules import FLUENTS
from flows.fleet.simulation import write_fleet
from liffey import Application
from liffey.runtime.settings import ApplicationSettings
from liffey.runtime.workers.launch import flow_from_environment

__all__ = ["Settings", "build_flow", "load_settings"]

application = Application(FLUENTS, times="integers")
Settings, make_job, build_flow = application.Settings, application.make_job, application.build_flow


def load_settings(
    files: Sequence[Path | str] = (), out: Path | str = "out", overrides: Sequence[str] = ()
) -> ApplicationSettings:
    """Return the settings for these files. With no input, a fleet is written to `out`/fleet."""
    settings: ApplicationSettings = application.load_settings(files, overrides)
    streams = settings.model_fields_set - ApplicationSettings.model_fields.keys()
    if not (files or settings.rtec or streams):
        fleet = write_fleet(Path(out) / "fleet" / "events.csv")
        settings = application.load_settings([fleet], overrides)
    return settings


def __getattr__(name: str) -> Dataflow:
    if name != "flow":
        raise AttributeError(name)
    return flow_from_environment(
        application, lambda config, out: load_settings([config] if config else [], out)
    )
