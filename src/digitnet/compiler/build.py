"""`python -m digitnet.compiler.build MODULE ENTRY FILE` writes a kernel's object code to FILE."""

import importlib
import sys
from pathlib import Path
from typing import get_type_hints

import llvmlite.binding as llvm
from numba import types

from digitnet.compiler import target
from digitnet.compiler.memory import RecordType


def optimised(module_name: str, entry: str) -> llvm.ModuleRef:
    target.declare_system_calls()
    run = getattr(importlib.import_module(module_name), entry)
    arguments = (RecordType(get_type_hints(run.py_func)["job"]), types.int64)
    run.compile(arguments)
    compiled = run.overloads[arguments]
    module = llvm.parse_assembly(compiled.library.get_llvm_str())
    for symbol in [*module.functions, *module.global_variables]:
        if symbol.name == compiled.fndesc.llvm_func_name:
            symbol.name = "run"
        elif not symbol.is_declaration:
            symbol.linkage = "internal"
            if symbol.is_function and b"alwaysinline" not in b" ".join(symbol.attributes):
                symbol.add_function_attribute("noinline")  # its loops then have all registers to themselves
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = False  # done by hand
    passes = llvm.create_pass_builder(target.machine(), tuning)
    passes.getModulePassManager().run(module, passes)
    return module


if __name__ == "__main__":
    Path(sys.argv[3]).write_bytes(target.machine().emit_object(optimised(sys.argv[1], sys.argv[2])))
