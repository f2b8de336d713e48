"""Attackers, metrics and statistical tests."""
