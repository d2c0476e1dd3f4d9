"""The rule language: events, expressions, joins, durations and cycles."""
