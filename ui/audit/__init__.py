"""The tab that audits an uploaded chat log."""
