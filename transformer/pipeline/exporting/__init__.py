"""Writing a trained model in a form to share or to serve."""
