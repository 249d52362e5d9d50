"""Multiple choice over mixed dialogs."""
