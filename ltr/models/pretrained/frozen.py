"""A frozen model's outputs. A process computes each once, however many folds or trials need it."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
import torch

from ltr.data.matrix import memory_limit, zeros
from ltr.models.pretrained.network import TextModel, run_by_length
from ltr.progress import progress

WINDOW = 4096  # Texts that are tokenised and sorted by length together.
_MEMORY_SHARE = 0.1
_ENTRY_BYTES = 200


class _Memo(dict[bytes, bytes]):
    """When full it takes no more, since folds go round the texts and would evict each before its reuse."""

    size = 0

    def keep(self, keys: Sequence[bytes], outputs: np.ndarray) -> None:
        if self.size < _MEMORY_SHARE * memory_limit():
            self.update(zip(keys, map(np.ndarray.tobytes, outputs), strict=True))
            self.size += outputs.nbytes + _ENTRY_BYTES * len(keys)


memo = _Memo()


def outputs_of(
    model: TextModel, texts: Sequence[Sequence[str]], unpooled: int, device: torch.device
) -> np.ndarray:
    """float32 `[texts, width]`, for distinct single texts or pairs."""
    keys = [
        blake2b(repr((model.digest, unpooled, *each)).encode(), digest_size=16).digest() for each in texts
    ]
    outputs, new = zeros(len(keys), model.frozen.width), []
    for index, key in enumerate(keys):
        if key in memo:
            outputs[index] = np.frombuffer(memo[key], np.float32)
        else:
            new.append(index)
    # A window of like lengths wastes little on padding, even if a few texts are very long.
    new.sort(key=lambda index: -sum(map(len, texts[index])))
    with progress(model.name, len(new), "text") as advance:
        for start in range(0, len(new), WINDOW):
            window = np.array(new[start : start + WINDOW])
            tokens = model.tokens([texts[index] for index in window])
            for rows, values in run_by_length(model.frozen.to(device), tokens, device, unpooled):
                outputs[window[rows.numpy()]] = values.cpu().numpy()
                advance(len(rows))
            memo.keep([keys[index] for index in window], outputs[window])
    return outputs
