"""Train your own translator, or any text-to-text model, with TensorFlow and Keras 3."""

__version__ = "0.1.0"
