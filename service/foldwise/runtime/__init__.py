"""An evaluation's life, and the worker processes that do its work."""
