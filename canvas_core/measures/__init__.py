"""Measures of questions and answers, such as anchor bias and scores. Nothing here runs a model."""
