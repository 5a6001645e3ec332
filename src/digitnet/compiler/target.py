"""The processor that kernels are compiled for."""

import ctypes
import os

import llvmlite.binding as llvm

# Numba's own variables choose another target, such as NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx2,+fma
CPU_NAME: str = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
CPU_FEATURES: str = os.environ.get(
    "NUMBA_CPU_FEATURES", "" if "NUMBA_CPU_NAME" in os.environ else llvm.get_host_cpu_features().flatten()
)
BOUNDS_CHECKED = os.environ.get("NUMBA_BOUNDSCHECK") == "1"
# Python's own processor, which is not the machine's where x64 Python runs on Windows on Arm.
TRIPLE: str = llvm.get_process_triple()
IS_X86, IS_ARM = TRIPLE.startswith("x86_64"), TRIPLE.startswith(("aarch64", "arm64"))

_features = CPU_FEATURES.split(",")
REGISTER_LANES = 16 if "+avx512f" in _features else 8 if "+avx" in _features else 4
REGISTERS = 32 if REGISTER_LANES == 16 or not IS_X86 else 16
LANES = 4 * REGISTER_LANES  # a Vector is four registers: enough independent sums to hide latency


def machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(TRIPLE)
    reloc = "static" if IS_X86 else "default"  # as Numba sets up its own JIT
    return target.create_target_machine(CPU_NAME, CPU_FEATURES, opt=3, reloc=reloc, jit=True)


def declare_system_calls() -> None:
    """Tell the linker how a waiting thread offers its core to another."""
    system = ctypes.CDLL("kernel32" if os.name == "nt" else None)
    give_way = system.SwitchToThread if os.name == "nt" else system.sched_yield
    llvm.add_symbol("digitnet_give_way", ctypes.cast(give_way, ctypes.c_void_p).value)
