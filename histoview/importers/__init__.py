"""Other people's tables, feature files and data sets."""
