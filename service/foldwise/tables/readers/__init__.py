"""From the bytes of a file or a request to untyped columns."""
