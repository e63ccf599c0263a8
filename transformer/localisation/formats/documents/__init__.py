"""Files of running text, in which a translation takes the place of its source."""
