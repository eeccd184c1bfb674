"""Cross-validation as a REST service."""

from importlib.metadata import version

__version__ = version("foldwise")
