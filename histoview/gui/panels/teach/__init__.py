"""The Teach tab: find similar tissue, correct the map, see what to look at next, and retrain."""
