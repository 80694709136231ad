"""The tumour detector of Nouyed et al. (arXiv 2409.13720): balanced experts and their fusion."""
