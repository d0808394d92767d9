"""Models made of other models: calibration, adapters and the blend."""
