"""The cross-turn study (Kim, Li Chen and Sotnikova 2026). Only `local.py` imports torch."""
