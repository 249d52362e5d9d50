"""What every task's report is made of: the frame of a run, and tables as specs on it. Nothing here imports torch."""
