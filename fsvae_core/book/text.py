"""Words and escapes that the notebooks and the rendered pages share."""

import re


def plain(text: object) -> str:
    """Escape a label or a file name, so that Markdown shows it as typed."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(str(text).split()))


def caveat(synthetic: bool, quick: bool) -> str:
    """The warning that every page of a run carries; empty for a full run on real speech."""
    speech = "This build's numbers come from synthetic speech and say nothing about real voices. "
    settings = "Small, quick settings stand in for the full experiments."
    return (speech * synthetic + settings * quick).strip()


def uncoloured(text: str) -> str:
    """Drop a terminal's colour codes."""
    return re.sub(r"\x1b\[[0-9;]*m", "", text)
