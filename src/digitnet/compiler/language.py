"""Decorators for kernel functions, and for the primitives that they are built from."""

from collections.abc import Callable
from typing import Any, TypeVar

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin

Function = TypeVar("Function", bound=Callable[..., Any])

I8, I32, I64, F32 = ir.IntType(8), ir.IntType(32), ir.IntType(64), ir.FloatType()

# No allocation and no Python objects, so that the code needs nothing of Numba when it runs.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    compiled: Function = njit(**_OPTIONS)(function)
    return compiled


def inline(function: Function) -> Function:
    compiled: Function = njit(forceinline=True, **_OPTIONS)(function)
    return compiled


class Emitter:
    """What a primitive writes its LLVM instructions with."""

    def __init__(self, context: Any, builder: Any, signature: Any) -> None:
        self.context, self.builder = context, builder
        self.types, self.result = signature.args, signature.return_type

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        shape = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, shape, name), arguments)

    def integer(self, value: Any, position: int) -> Any:
        """The argument at `position`, as 64 bits."""
        return self.context.cast(self.builder, value, self.types[position], types.int64)


def primitive(result: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Let kernels call `emit(emitter, *llvm_values)` with the values alone.

    `result` is the Numba type of the result, or a function from the arguments' types to it.
    """

    def register(emit: Callable[..., Any]) -> Callable[..., Any]:
        define(emit, result, emit, types.VarArg(types.Any))
        return emit

    return register


def define(function: Any, result: Any, emit: Callable[..., Any], *pattern: Any) -> None:
    """Give `function`, which may be an operator, a meaning for arguments that match `pattern`."""

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            arguments = [types.unliteral(argument) for argument in arguments]
            classes = [
                (a, kind) for a, kind in zip(arguments, pattern, strict=False) if isinstance(kind, type)
            ]
            if all(isinstance(argument, kind) for argument, kind in classes):
                return signature(result if isinstance(result, types.Type) else result(*arguments), *arguments)

    infer_global(function, types.Function(Typing))

    @lower_builtin(function, *pattern)  # type: ignore[untyped-decorator]
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = emit(Emitter(context, builder, signature), *values)
        return context.get_dummy_value() if value is None else value
