"""Making a study, and editing what it knows of its slides."""
