"""Words, plots and the HTML page: presentation only."""
