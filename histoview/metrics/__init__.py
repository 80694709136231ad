"""Splits, measures, FROC and their confidence intervals."""
