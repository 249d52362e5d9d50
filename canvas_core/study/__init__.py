"""What every study shares: its runner, its folder, its statistics and its tables."""
