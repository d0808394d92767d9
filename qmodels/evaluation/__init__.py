"""Scores, diagnostics and cross-validation: numbers only."""
