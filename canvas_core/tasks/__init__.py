"""What a study can ask: each folder has its samples, its rows and its report."""
