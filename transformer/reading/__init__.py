"""From a file's bytes to lines, XML elements and rows, for corpora and localisation alike."""
