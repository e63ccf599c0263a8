"""The tests mirror the package. `toys` holds what they share."""
