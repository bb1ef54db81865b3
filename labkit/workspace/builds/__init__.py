"""Published transforms, and the builds and jobs that run them."""
