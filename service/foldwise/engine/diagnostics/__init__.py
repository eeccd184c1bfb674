"""Signs that a result may mislead. A diagnostic never changes the data."""
