"""The visually grounded speech model and layerwise probes of van der Laan (2018)."""
