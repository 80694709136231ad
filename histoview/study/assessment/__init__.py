"""Evaluating, cross-validating and comparing models, and the reports."""
