"""One comparison: its data and folds, each model's fits, and their results."""
