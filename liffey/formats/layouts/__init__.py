"""Splitting a file into rows and named columns, not yet typed."""
