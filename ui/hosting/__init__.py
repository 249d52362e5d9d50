"""The model behind the page: loading, the waiting line, switching and ZeroGPU."""
