"""Pure functions from results to charts."""
