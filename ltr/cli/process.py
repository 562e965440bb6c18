"""Process-wide settings, which only the command may change and never the library."""

import atexit
import ctypes
import gc
import io
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune_process() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Users' text may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing torch makes a million objects that never die. Scanning them costs half a second.
    gc.set_threshold(200_000)
    atexit.register(_skip_last_collection)
    # glibc would hand each batch's tensors back to the kernel, and fault them in again for the next.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)
        mallopt(_M_ARENA_MAX, 1)


def _skip_last_collection() -> None:
    # Triton comes with torch's CUDA build, and prints every object that outlives it as a leak.
    if "triton" not in sys.modules:
        gc.freeze()
