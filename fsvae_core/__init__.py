"""What speech representations reveal, and how to hide it."""

import time
from importlib import import_module
from typing import Any

# Source files edited after this may differ from the code that is running; see fingerprint.py.
IMPORTED_AT = time.time()

# Imported on first use, so that the command line starts without loading torch.
_HOMES = {
    "FSVAE": "models.fsvae",
    "InputError": "errors",
    "Protector": "models.protector",
    "audit": "evaluation.audit",
    "embed": "features.embedding",
    "equal_error_rate": "evaluation.metrics",
    "load": "models.registry",
    "load_corpus": "data.corpus",
    "make_probe": "thesis.probes",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
