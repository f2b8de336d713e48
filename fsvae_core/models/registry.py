"""Every method by name, and opening a saved one."""

from pathlib import Path

from fsvae_core.errors import InputError
from fsvae_core.models.baselines import AVAE, DVAE, LRVAE, WVAE, TaskModel
from fsvae_core.models.erasers import INLP, LEACE, LabelOnly, Noise, Unprotected
from fsvae_core.models.fsvae import FSVAE
from fsvae_core.models.method import Method
from fsvae_core.models.protector import Protector
from fsvae_core.models.sequence import SequenceFSVAE
from fsvae_core.models.storage import read_model

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (
        Protector,
        FSVAE,
        SequenceFSVAE,
        TaskModel,
        AVAE,
        DVAE,
        LRVAE,
        WVAE,
        LEACE,
        INLP,
        Noise,
        LabelOnly,
        Unprotected,
    )
}


def load(path: str | Path) -> Method:
    """Open a model that `save` wrote. Nothing in the file is executed."""
    description, arrays = read_model(path)
    if description["method"] not in METHODS:
        raise InputError(
            f"{path} holds a {description['method']!r}, which this release does not know. Upgrade fsvae, "
            "or add the method's class to fsvae_core.models.registry.METHODS."
        )
    model = METHODS[description["method"]](**description["settings"])
    model.attributes_, model.classes_ = description["attributes"], description["classes"]
    model.source_, model.state_ = description["source"], arrays
    return model
