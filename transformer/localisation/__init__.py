"""An app's files and documents, and what must survive in them. This part knows no model."""
