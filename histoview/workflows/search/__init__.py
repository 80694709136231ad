"""Similarity search over patches' embeddings."""
