"""Question sets: by name or from a user's file, screened for faults, and sampled."""
