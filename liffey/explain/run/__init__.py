"""The run that is asked about: its record, its input, and its replay."""
