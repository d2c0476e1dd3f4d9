"""Rules as one operator in a dataflow of the user's own."""

from liffey.runtime.operator.recognising import Recognised, recognise_stream

__all__ = ["Recognised", "recognise_stream"]
