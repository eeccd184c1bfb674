"""Splits, models, metrics, statistics and diagnostics. No HTTP and no I/O."""
