"""From Python functions to LLVM's language, by the few stages of Numba that kernels need.

Numba's own `njit` also links, optimises and loads each function, with all that it calls, which took half of
the first run's time. `build` does that once, for the whole kernel.
"""

import functools
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
from numba.core import compiler, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target

_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


class _Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        manager = PassManager("kernel")
        for stage in _PASSES:
            manager.add_pass(stage)
        manager.finalize()
        return [manager]


class _Collector(JITCodeLibrary):  # type: ignore[misc]
    """A Numba library that only keeps the code of every function."""

    def __init__(self) -> None:
        super().__init__(cpu_target.target_context.codegen(), "kernel")
        self.texts: dict[object, str] = {}

    def add_ir_module(self, module: Any) -> None:
        self.texts[module] = str(module)

    def add_linking_library(self, library: Any) -> None:  # one of Numba's own functions, such as min
        if library not in self.texts:
            self.texts[library] = library.get_llvm_str()


_collector = _Collector()


@functools.cache
def lowered(function: Callable[..., Any], arguments: tuple[Any, ...], *, inline: bool) -> Any:
    """Numba's result for these types of arguments: a `signature`, and an `fndesc` that names its code."""
    flags = compiler.Flags()
    # No allocation and no Python objects, so that the code needs nothing of Numba when it runs.
    flags.nrt, flags.error_model, flags.forceinline = False, "numpy", inline
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    contexts = cpu_target.typing_context, cpu_target.target_context
    return compiler.compile_extra(*contexts, function, arguments, None, flags, {}, _collector, _Pipeline)


def linked() -> llvm.ModuleRef:
    """Every function so far, as one module."""
    module, *others = map(llvm.parse_assembly, _collector.texts.values())
    for other in others:
        module.link_in(other)
    return module
