"""Fits candidates on splits, by a shared path or by the reference path."""
