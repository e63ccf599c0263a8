"""From a hub's files to our stored form, in NumPy. A module knows each family."""

from transformer.pretrained.locating import is_cached, is_hub_name, is_imported, open_model

__all__ = ["is_cached", "is_hub_name", "is_imported", "open_model"]
