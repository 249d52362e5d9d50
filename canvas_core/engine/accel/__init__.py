"""Optional speed-ups, and the only place that calls torch's private functions."""
