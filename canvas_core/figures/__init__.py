"""Pure functions from results to charts and HTML, which the page and notebooks share."""
