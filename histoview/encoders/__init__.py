"""Networks, and the one runtime that trains and runs them."""
