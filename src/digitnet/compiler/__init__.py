"""The small language that kernels are written in, and how they are compiled, cached and run.

A kernel module is Numba code with an entry such as `run(job, thread)`. It is compiled once, in a process of
its own (`build`), to an object file that later runs load without importing Numba (`library`). That
saves most of a short run's time. `frontend`, `language`, `vector`, `memory`, `blocks` and `team`
import Numba; the other modules do not.
"""
