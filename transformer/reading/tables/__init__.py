"""Tables: their separators, their headers, and which columns are the two sides."""
