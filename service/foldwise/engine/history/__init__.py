"""Comparisons across stored evaluations."""
