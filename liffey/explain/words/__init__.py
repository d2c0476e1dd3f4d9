"""Rules, values and reasons, put into words."""
