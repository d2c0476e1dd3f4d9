"""The one stateful core, and its ways of going back for a late row."""
