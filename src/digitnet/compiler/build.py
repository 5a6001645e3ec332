"""`python -m digitnet.compiler.build MODULE ENTRY FILE` writes a kernel's object code to FILE."""

import gc
import importlib
import os
import sys
from pathlib import Path
from typing import get_type_hints

import llvmlite.binding as llvm

from digitnet.compiler import target


def optimised(module_name: str, entry: str) -> llvm.ModuleRef:
    from numba import types

    from digitnet.compiler.frontend import linked, lowered
    from digitnet.compiler.memory import RecordType

    run = getattr(importlib.import_module(module_name), entry)
    arguments = (RecordType(get_type_hints(run)["job"]), types.int64)
    compiled, module = lowered(run, arguments, inline=False), linked()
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
    # The first run waits for this process, so it collects no garbage, and does not tidy up at the end.
    gc.disable()
    sys.modules["scipy"] = None  # type: ignore[assignment]  # or Numba would import it, for BLAS
    Path(sys.argv[3]).write_bytes(target.machine().emit_object(optimised(sys.argv[1], sys.argv[2])))
    os._exit(0)
