"""What a caller may ask, and what comes back."""
