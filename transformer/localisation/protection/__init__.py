"""What must survive translation: placeholders, tags, numbers, terms and layout."""
