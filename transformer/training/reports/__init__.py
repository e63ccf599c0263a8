"""What a run shows of itself. Each report is a callback, and only reads."""
