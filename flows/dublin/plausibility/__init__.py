"""Whether what was read makes sense, and what it can show."""
