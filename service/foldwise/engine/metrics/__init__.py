"""Metrics, computed for all folds at once from one set of predictions."""
