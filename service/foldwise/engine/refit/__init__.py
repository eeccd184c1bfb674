"""The final model: training it on all rows, and using it on new ones."""
