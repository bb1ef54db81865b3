"""The way from each format to the next. `N.sql` takes a catalog from format N - 1 to format N."""
