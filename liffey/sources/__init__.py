"""Live sources: a followed file or folder, standard input, a URL, Kafka, or the user's own."""

from liffey.sources.opening import adapt, open_live
from liffey.sources.settings import StreamSettings

__all__ = ["StreamSettings", "adapt", "open_live"]
