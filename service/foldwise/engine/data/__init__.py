"""From a typed table and a request's roles to the data that models learn from."""
