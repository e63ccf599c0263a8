"""What a run shows of itself. Each report is a callback, like a user's."""
