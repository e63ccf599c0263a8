"""The number of this release."""

__version__ = "0.4.0"
