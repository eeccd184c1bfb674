"""Evaluations from their admission to their stored result."""
