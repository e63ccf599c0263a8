"""What a run shows of itself. Each report is a listener, and only reads."""
