"""A report as files for a paper or a co-author: LaTeX tables, vector figures, and the dashboard as one HTML file."""
