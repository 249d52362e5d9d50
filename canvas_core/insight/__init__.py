"""Views of what steering did. Each is computed only when asked for."""
