"""The Sample tab, and the Explore dock that goes with it."""
