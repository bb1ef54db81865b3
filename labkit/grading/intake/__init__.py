"""What was handed in: finding the files, whose each is, and keeping them."""
