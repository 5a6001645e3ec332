"""Loading a compiled kernel, and compiling it first if no earlier run has."""

import contextlib
import ctypes
import functools
import os
import sys
import threading
import zlib
from collections.abc import Callable
from pathlib import Path

import llvmlite
import llvmlite.binding as llvm

from digitnet.compiler import target
from digitnet.compiler.records import Record
from digitnet.errors import DigitnetError
from digitnet.files import cache_folder, write_atomically

_PACKAGES = Path(__file__).parents[2]
_POINTER = ctypes.c_void_p
# Numba's calling convention: a status, from (result, exception, arguments...)
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, _POINTER, _POINTER, _POINTER, ctypes.c_int64)
_llvm_lock = threading.Lock()

Kernel = Callable[[Record, int], None]


@functools.cache
def kernel(module: str) -> Kernel:
    """The module's `run(job, thread)`, which releases the GIL."""
    code = _object_code(module)
    with _llvm_lock:
        target.declare_system_calls()
        linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target.machine())
        linker.add_object_file(llvm.ObjectFileRef.from_data(code))
        linker.finalize_object()
        entry = _ENTRY(linker.get_function_address("run"))
        linker.detach()  # the code must outlive every thread, also at exit
    unread = ctypes.create_string_buffer(16)

    def run(job: Record, thread: int) -> None:
        if entry(unread, unread, ctypes.addressof(job), thread) > 0:
            raise IndexError(f"{module} went out of bounds.")

    return run


def _object_code(module: str) -> bytes:
    path = cache_folder("kernels") / f"{module}-{_fingerprint(module)}.o"
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if len(stored) > 4 and stored[:4] == _checksum(stored[4:]):
            return stored[4:]
    code = _compile(module)
    with contextlib.suppress(DigitnetError):  # with nowhere to keep it, the next run compiles again
        write_atomically(path, _checksum(code) + code)
    return code


def _compile(module: str) -> bytes:
    import subprocess

    print(f"Compiling kernels for this processor, once only ({module})...", file=sys.stderr)
    search_path = os.pathsep.join([str(_PACKAGES), *filter(None, sys.path)])
    # `build` optimises the whole kernel once; Numba would do so again at every level of calls.
    settings = {"PYTHONPATH": search_path, "NUMBA_OPT": "0", "NUMBA_DISABLE_JIT": "0"}
    command = [sys.executable, "-P", "-m", "digitnet.compiler.build", module]
    result = subprocess.run(command, env=os.environ | settings, capture_output=True)
    if result.returncode:
        raise RuntimeError(f"Compiling {module} failed:\n{result.stderr.decode(errors='replace')}")
    return result.stdout


def _fingerprint(module: str) -> str:
    """Changes with the processor, the compiler, and any source in the kernel's folder or this one."""
    folders = (_PACKAGES.joinpath(*module.split(".")).parent, Path(__file__).parent)
    source = b"".join(file.read_bytes() for folder in folders for file in sorted(folder.glob("*.py")))
    setup = (sys.platform, llvmlite.__version__, target.CPU_NAME, target.CPU_FEATURES, target.BOUNDS_CHECKED)
    return (_checksum(source) + _checksum(repr(setup).encode())).hex()


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)
