"""A forecast, its scores, and whether two forecasts differ by more than noise."""
