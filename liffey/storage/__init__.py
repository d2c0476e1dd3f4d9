"""Files that survive a crash, and the names of those in a results folder."""
