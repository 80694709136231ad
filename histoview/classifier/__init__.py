"""The slide classifier of Kalra et al. (arXiv 2106.06623): FocAtt-MIL."""
