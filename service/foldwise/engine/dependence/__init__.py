"""Finds rows that depend on each other, by time, subject or copying, and measures what shuffling them costs."""
