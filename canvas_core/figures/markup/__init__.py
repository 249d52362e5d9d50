"""Pure functions from results to HTML, for the page and for notebooks. assets/page/markup.css styles it."""
