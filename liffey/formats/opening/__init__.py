"""Finding files, unpacking and decoding them, and telling their format."""
