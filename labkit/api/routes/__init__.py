"""One module for each family of routes. The app serves the `routes` of every module here."""
