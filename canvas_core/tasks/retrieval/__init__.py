"""Questions answered from retrieved passages."""
