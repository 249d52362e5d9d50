"""Which words of a text say the same as which words of its translation. The mixer and the trace both ask."""

ENCODER = "google-bert/bert-base-multilingual-cased"
