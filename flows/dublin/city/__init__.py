"""A city's tables and fixed facts."""
