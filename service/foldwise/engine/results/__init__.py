"""Gathers held-out predictions, and turns them into a result."""
