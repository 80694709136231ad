"""The steps that users run."""
