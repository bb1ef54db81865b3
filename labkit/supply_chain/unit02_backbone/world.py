"""Unit 2 starts with the four feeds, and nothing happens to them."""
