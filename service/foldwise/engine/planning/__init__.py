"""Resolves and checks a request before the first fit."""
