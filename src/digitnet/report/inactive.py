"""The words for layers that stop learning, which figures and text share."""

from digitnet.language import msg, sentences
from digitnet.network.architecture import Architecture
from digitnet.network.definitions import ACTIVATIONS

GRADIENT_SIZE = msg(
    "Gradient size is the root mean square of the gradient of a layer's weights. "
    "If it falls steeply towards the first layer, the gradient is vanishing."
)
_MEANINGS = {
    "dead": msg("A unit is dead if none of the samples that were tried turns it on."),
    "saturated": msg("A unit is saturated where its slope is under a tenth of the steepest."),
}


def inactive_title(network: Architecture) -> str:
    """Empty if its units cannot become inactive."""
    kinds = _kinds(network)
    if len(kinds) > 1:
        return msg("Dead or saturated units")
    return msg("Dead units") if "dead" in kinds else msg("Saturated units") if kinds else ""


def inactive_meaning(network: Architecture) -> str:
    return sentences(*(_MEANINGS[kind] for kind in _kinds(network)))


def _kinds(network: Architecture) -> list[str]:
    return sorted({ACTIVATIONS[name].inactive for name in network.activations} - {""})
