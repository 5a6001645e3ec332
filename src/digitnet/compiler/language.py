"""Decorators for kernel functions, and for the primitives that they are built from."""

from collections.abc import Callable
from typing import Any, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin

from digitnet.compiler.frontend import lowered
from digitnet.compiler.target import BOUNDS_CHECKED

Function = TypeVar("Function", bound=Callable[..., Any])

I8, I32, I64, F32 = ir.IntType(8), ir.IntType(32), ir.IntType(64), ir.FloatType()


def kernel(function: Function, *, inline: bool = False) -> Function:
    """Let kernels call a Python function. It is compiled for each set of types that it is called with."""

    def call(emit: Emitter, *values: Any) -> Any:
        target = lowered(function, emit.types, inline=inline)
        where = emit.builder, target.fndesc, target.signature, values
        if BOUNDS_CHECKED:  # the only error that a kernel raises
            return emit.context.call_internal(*where)
        return emit.context.call_internal_no_propagate(*where)[1]

    def result(*arguments: Any) -> Any:
        return lowered(function, arguments, inline=inline).signature.return_type

    define(function, result, call, types.VarArg(types.Any))
    return function


def inline(function: Function) -> Function:
    return kernel(function, inline=True)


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
        key, metadata = function, {"target": "cpu"}  # tried before Numba's, which are slow to fail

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
