"""Corpora and audio: from files on disk to one checked row a clip."""
