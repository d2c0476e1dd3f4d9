"""Rows and intervals as arrays."""
