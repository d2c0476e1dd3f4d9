"""Running an application: its settings, workers, recovery and metrics."""
