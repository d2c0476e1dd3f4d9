"""Where results go besides the results folder: files, Kafka, or the user's own sink."""

from liffey.sinks.attaching import attach_sink
from liffey.sinks.settings import SinkSettings, refuse_clashes

__all__ = ["SinkSettings", "attach_sink", "refuse_clashes"]
