"""From audio to vectors, through a pretrained speech encoder."""
