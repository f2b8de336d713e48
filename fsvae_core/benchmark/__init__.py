"""Measurements of speed and memory, each beside its peer."""
