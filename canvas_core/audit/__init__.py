"""How often the replies of a chat log are in the wrong language. It needs no model and no torch."""
