"""Tokenizers, languages, scores, and the types in which text passes between the parts."""
