"""The model types, their preprocessing steps, and the estimators that define the answers."""
