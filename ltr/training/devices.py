"""What `auto` means for the device and the precision."""

import os

import torch

from ltr.distributed import processes_on_node
from ltr.errors import InputError


def pick_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if name == "cuda" else name)
    if device.type == "cuda" and (gpus := torch.cuda.device_count()):
        if name == "cuda" and device.index >= gpus:
            remedy = f"Pass --nproc-per-node {gpus}, or --set train.device=cpu."
            raise InputError(
                f"Each torchrun process needs a GPU of its own, and PyTorch finds {gpus}. {remedy}"
            )
        if name != "cuda" and processes_on_node() > 1:
            raise InputError(f"train.device: torchrun's processes cannot share {name}. Use `cuda`.")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"train.device: PyTorch finds no {name}. Use `auto`, or install a CUDA build of it.")
    return device


def pick_dtype(precision: str, device: torch.device) -> torch.dtype:
    """`auto` is bfloat16 only where it is native, because emulated it is slower than float32."""
    if precision != "auto":
        bf16 = precision == "bf16"
    elif device.type == "cuda":
        bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        bf16 = torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if bf16 else torch.float32


def fits_on(device: torch.device, size: int) -> bool:
    """Whether a GPU has room for so many bytes, with as much again left for the steps."""
    return device.type == "cuda" and 2 * size < torch.cuda.mem_get_info(device)[0]
