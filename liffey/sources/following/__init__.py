"""Files and folders that are read as they grow."""
