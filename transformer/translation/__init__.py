"""Using a trained model: `Translator`, its engines, real text, and evaluation."""
