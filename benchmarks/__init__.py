"""Side-by-side measurements. Run each module from the repository root with `python -m`."""
