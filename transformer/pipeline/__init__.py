"""From text to a model and back. This part joins the Trainer and localisation."""
