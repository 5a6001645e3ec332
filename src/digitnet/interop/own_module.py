"""A live module that is no chain of dense layers. Its model runs the user's own code."""

from dataclasses import dataclass, replace

from torch import nn

from digitnet.arrays import Floats, Labels, Rows, Weights
from digitnet.engines.torch.own.inspection import describe
from digitnet.engines.torch.own.module import signature, weights_of
from digitnet.interop.scoring import Candidate, Scorer, outputs_of
from digitnet.network.own import OwnArchitecture


@dataclass(frozen=True, eq=False)
class OwnModule:
    """To the importer it is like a chain without hidden layers: only its input's scaling is unknown."""

    architecture: OwnArchitecture
    weights: Weights
    shape: tuple[int, ...]

    activations, norm_after, has_hidden_norms = (), False, False
    columns = classes = None

    @classmethod
    def of(cls, module: nn.Module, shape: tuple[int, ...], outputs: int) -> "OwnModule":
        own, copy = describe(module, shape, outputs)
        weights = weights_of(copy)
        return cls(replace(own, signature=signature(own, weights)), weights, shape)

    @property
    def widths(self) -> list[int]:
        return [self.architecture.inputs, self.architecture.outputs]

    def network(self, activations: tuple[str, ...], norm_after: bool) -> tuple[OwnArchitecture, Weights]:
        return self.architecture, self.weights

    def scorer(self, samples: Rows, labels: Labels) -> Scorer:
        return _OwnScorer(self, samples, labels)


class _OwnScorer(Scorer):
    def __init__(self, module: OwnModule, samples: Rows, labels: Labels) -> None:
        super().__init__(samples, labels)
        self._module = module

    def outputs(self, candidate: Candidate) -> Floats:
        own, weights = self._module.architecture, self._module.weights
        samples = 255 - self._samples if candidate.dark_ink else self._samples
        return outputs_of(own, candidate.preparation, weights, samples)
