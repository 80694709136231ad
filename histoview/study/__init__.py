"""What a study stores: settings, slides, edits, reviews, the cache and the list of models."""
