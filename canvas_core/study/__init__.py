"""What every study shares: its settings, its runner, its folder, and the backends that answer it."""
