"""Where results go besides the results folder: files, Kafka, or the user's own sink."""

from liffey.sinks.attaching import attach_sink, check_events, sent_to
from liffey.sinks.settings import SinkSettings, refuse_clashes

__all__ = ["SinkSettings", "attach_sink", "check_events", "refuse_clashes", "sent_to"]
