"""One module for each dashboard page. The parent package says how to write one."""
