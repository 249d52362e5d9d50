"""Code-switched questions from parallel ones: align the words, swap phrases, and let the tagger check the result."""
