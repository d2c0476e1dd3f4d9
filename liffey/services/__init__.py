"""What sources and sinks share when they talk to another program."""
