"""The papers' tables and figures: which run gives each, and our figures beside the reported ones."""
