"""Run folders: their stored format, reading them and writing them. Nothing here imports torch."""
