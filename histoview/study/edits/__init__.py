"""What people made on a slide: outlines, tissue corrections, a resolution and a review, kept by its image."""
