"""Paths that do the work common to all folds once, and predict as the plain path does."""
