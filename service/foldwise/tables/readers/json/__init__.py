"""JSON rows, in a request or in a file."""
