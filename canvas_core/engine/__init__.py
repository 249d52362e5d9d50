"""Loading, prompts, hooks, prefill and the one decode loop: all that knows transformers."""
