"""The functions that workers run."""
