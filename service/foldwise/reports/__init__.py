"""Charts and HTML, drawn from a result."""
