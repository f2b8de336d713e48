"""Methods that keep some attributes of a vector and hide others."""
