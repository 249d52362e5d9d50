"""Values in, values out: nothing here runs a model or reads a file."""
