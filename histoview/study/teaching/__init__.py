"""A pathologist's decisions, and what is learnt from them."""
