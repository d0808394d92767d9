"""Tables that show where a forecast is right and where it is not."""
