"""Typing and checking values: ids, numbers, flags and times."""
