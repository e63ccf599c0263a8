"""Files of separate strings: bilingual ones, and those that keep one language by key."""
