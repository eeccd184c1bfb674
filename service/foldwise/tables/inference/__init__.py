"""Decides each column's type, and converts its cells."""
