"""Turn the bytes of a file into text or an image that a model can read."""
