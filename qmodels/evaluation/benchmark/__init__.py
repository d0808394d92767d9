"""Comparisons on many data sets, with finished fits kept on disk."""
