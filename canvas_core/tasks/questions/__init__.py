"""Short questions, mixed and in each pure language."""
