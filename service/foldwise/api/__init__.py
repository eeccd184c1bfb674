"""HTTP routes, errors and authentication. No numerics."""
