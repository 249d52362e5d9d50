"""What a study can ask. Each task has its samples, its prompts, its scores and its tables."""
