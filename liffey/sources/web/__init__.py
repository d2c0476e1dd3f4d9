"""URLs that are polled."""
