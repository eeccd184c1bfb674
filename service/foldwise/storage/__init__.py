"""Datasets, evaluations and their files."""
