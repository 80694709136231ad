"""What is stored, and the steps that users run."""
