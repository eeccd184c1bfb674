"""From rows or a file to one typed table."""
