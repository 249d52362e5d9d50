"""Methods: the built-in ones, and how any method is found, fitted and run. See docs/extending.md."""
