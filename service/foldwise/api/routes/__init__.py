"""A router for each resource. A route's name is its operation id."""
