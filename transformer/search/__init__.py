"""Searches for the best output. Each sees the model only as a step function and a cache."""
