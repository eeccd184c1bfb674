"""A request's splits together with its rows and roles, and their descriptions."""
