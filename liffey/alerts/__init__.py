"""Telling people that something has begun or ended, in `alerts.jsonl` and by webhook."""

from liffey.alerts.attaching import attach_alerts
from liffey.alerts.settings import AlertSettings
from liffey.alerts.wording import Subjects

__all__ = ["AlertSettings", "Subjects", "attach_alerts"]
