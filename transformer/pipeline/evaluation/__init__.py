"""Scoring a model on pairs, and comparing it with others."""
