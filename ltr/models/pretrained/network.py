"""A pretrained text model as it is stored, and as a module from tokens to a score or a vector.

Tokens are int32 `[texts, longest]`. Each is 1 + 4 * id + token type, so that 0 is padding.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from ltr.errors import InputError, needing

# From hidden states `[texts, tokens, width]` and a mask `[texts, tokens, 1]` of 0 and 1.
POOLINGS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cls": lambda hidden, mask: _weighted_mean(hidden, mask * (mask.cumsum(1) == 1)),
    "max": lambda hidden, mask: hidden.masked_fill(mask == 0, -1e9).amax(1),
    "mean": lambda hidden, mask: _weighted_mean(hidden, mask),
    "mean_sqrt_len_tokens": lambda hidden, mask: _weighted_mean(hidden, mask) * mask.sum(1).sqrt(),
    "weightedmean": lambda hidden, mask: _weighted_mean(hidden, mask * torch.ones_like(mask).cumsum(1)),
    "lasttoken": lambda hidden, mask: _weighted_mean(hidden, mask * (mask.cumsum(1) == mask.sum(1, True))),
}
_LIKE_BERT = ("bert", "roberta", "xlm-roberta", "camembert", "electra")
_MAX_CHARACTERS_A_TOKEN = 100  # Spares the tokenizer what truncation would drop anyway.
# A batch's activations should stay in a CPU's cache, and fill a GPU.
_BATCH_TOKENS = {"cpu": 1024, "cuda": 32_768}
_MAX_WORKERS = 16  # More would wait for Python's lock.
_CALL_COST = 1 / 16  # Of one more call of the network, as a share of a full batch.


@dataclass(frozen=True, eq=False)
class TextModel:
    """`prompts` and `prompt_tokens` are the query's and the document's."""

    name: str
    digest: str  # Of all the rest.
    config: str
    tokenizer: str
    token_types: bool
    prompts: Sequence[str]
    prompt_tokens: Sequence[int]
    pooling: Sequence[str]  # A cross-encoder has none.
    layers: Sequence[int | str]  # After the pooling: a linear layer's width, "tanh" or "normalize".
    weights: Mapping[str, np.ndarray]  # Empty if it is fine-tuned, since the scorer then holds them.
    pools_prompt: bool = True

    def __getstate__(self) -> dict[str, Any]:
        """Without the network, which may be on a GPU."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @property
    def is_cross_encoder(self) -> bool:
        return not self.pooling

    @property
    def has_norms(self) -> bool:
        """Whether its vectors' lengths vary, so that a dot product says more than a cosine."""
        return "normalize" not in self.layers[-1:]

    @cached_property
    def frozen(self) -> Network:
        """It shares the memory of `weights`."""
        network = Network(self)
        weights = {name: torch.from_numpy(weight) for name, weight in self.weights.items()}
        network.load_state_dict(weights, assign=True)
        return network.requires_grad_(False)

    @cached_property
    def _tokenizer(self) -> Any:
        with needing("text"):
            from tokenizers import Tokenizer

        return Tokenizer.from_str(self.tokenizer)

    @property
    def padding_id(self) -> int:
        return int(self._tokenizer.padding["pad_id"])

    def encoded(self, texts: Sequence[Sequence[str]]) -> np.ndarray:
        """Of single texts or of pairs: `[texts, 3, longest]`, the ids, token types and attention mask."""
        limit = _MAX_CHARACTERS_A_TOKEN * self._tokenizer.truncation["max_length"]
        inputs = [(one[:limit], rest[0][:limit]) if rest else one[:limit] for one, *rest in texts]
        encodings = self._tokenizer.encode_batch_fast(inputs)
        return np.array([(each.ids, each.type_ids, each.attention_mask) for each in encodings], np.int64)

    def tokens(self, texts: Sequence[Sequence[str]]) -> Tensor:
        return packed(torch.from_numpy(self.encoded(texts)))


def packed(encoded: Tensor) -> Tensor:
    """Tokens, from what `TextModel.encoded` gives."""
    return ((1 + 4 * encoded[:, 0] + encoded[:, 1]) * encoded[:, 2]).int()


def architecture_of(settings: str, is_cross_encoder: bool) -> tuple[Any, Any]:
    """The transformers class that builds the network, and its config."""
    with needing("text"):
        import transformers

    def without_plugins(values: dict[str, Any]) -> dict[str, Any]:
        """Such settings can make transformers fetch and run kernels."""
        plugins = ("implementation", "auto_map", "quantization")
        return {key: value for key, value in values.items() if not any(each in key for each in plugins)}

    values = json.loads(settings, object_hook=without_plugins)
    if (kind := values.get("model_type")) not in transformers.CONFIG_MAPPING:
        cause = f"transformers {transformers.__version__} has no architecture {kind!r}"
        raise InputError(f"{cause}, and a model's own code is never run. Upgrade it, or name another model.")
    config = transformers.AutoConfig.for_model(**values | {"use_cache": False})
    if is_cross_encoder:
        return transformers.AutoModelForSequenceClassification, config
    has_encoder = type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
    return transformers.AutoModelForTextEncoding if has_encoder else transformers.AutoModel, config


class Network(nn.Module):
    """Gives float32 `[texts, width]`: a cross-encoder's logit, or a sentence encoder's vector.

    Its weights are not initialised.
    """

    def __init__(self, model: TextModel) -> None:
        super().__init__()
        auto_class, config = architecture_of(model.config, model.is_cross_encoder)
        from transformers.initialization import no_init_weights

        self.pooling, self.token_types, self.padding_id = model.pooling, model.token_types, model.padding_id
        config.pad_token_id = self.padding_id
        self.width = len(model.pooling) * config.hidden_size or 1
        with no_init_weights():
            self.network = auto_class.from_config(config, dtype=torch.float32, trust_remote_code=False)
            self.layers = nn.Sequential()
            for layer in model.layers:
                if isinstance(layer, int):
                    self.layers.append(nn.Linear(self.width, layer))
                    self.width = layer
                else:
                    self.layers.append(nn.Tanh() if layer == "tanh" else _Normalize())
        if config.model_type in _LIKE_BERT and model.is_cross_encoder:
            # The head reads only the first token, so after its attention the last layer can drop the rest.
            self.network.base_model.encoder.layer[-1].attention.output.register_forward_pre_hook(_first_token)
        self.train()

    def train(self, mode: bool = True) -> Self:
        """Dropout stays off: on a CPU its random numbers cost as much as the layers."""
        return super().train(False)

    def forward(self, tokens: Tensor, unpooled: int = 0) -> Tensor:
        """The first `unpooled` tokens are a prompt that the pooling leaves out."""
        mask, codes = (tokens > 0).long(), (tokens.long() - 1).clamp(min=0)
        inputs = {"input_ids": (codes // 4).masked_fill(mask == 0, self.padding_id), "attention_mask": mask}
        outputs = self.network(**inputs, **({"token_type_ids": codes % 4} if self.token_types else {}))
        if not self.pooling:
            logits = outputs.logits.float()
            return logits if logits.shape[1] == 1 else logits[:, 1:] - logits[:, :1]
        hidden, mask = outputs.last_hidden_state.float(), (mask * (mask.cumsum(1) > unpooled)).float()
        return self.layers(torch.cat([POOLINGS[mode](hidden, mask[:, :, None]) for mode in self.pooling], 1))


def batches_by_length(tokens: Tensor, device: torch.device) -> Iterator[tuple[Tensor, Tensor]]:
    """Rows of about one length, longest first: their indices, and their tokens without needless padding."""
    lengths = (tokens > 0).sum(1).clamp(min=1).cpu().numpy()
    order, start, budget = np.argsort(-lengths, kind="stable"), 0, _BATCH_TOKENS[device.type]
    while start < len(order):
        longest = int(lengths[order[start]])
        rows = order[start : start + max(budget // longest, 1)]
        rows = rows[np.cumsum(longest - lengths[rows]) <= _CALL_COST * budget]
        index, start = torch.from_numpy(rows).to(tokens.device), start + len(rows)
        yield index, tokens[index, :longest].to(device)


def run_by_length(
    network: Network, tokens: Tensor, device: torch.device, unpooled: int = 0
) -> Iterator[tuple[Tensor, Tensor]]:
    """The indices and the outputs of each batch, without gradients.

    A CPU's cores each take a batch of their own, since within one they would often wait for each other.
    """
    batches, threads = list(batches_by_length(tokens, device)), torch.get_num_threads()
    workers = min(threads, _MAX_WORKERS, len(batches) // 2) if device.type == "cpu" else 1

    @torch.no_grad()
    def run(batch: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        return batch[0], network(batch[1], unpooled)

    if workers < 2:
        yield from map(run, batches)
        return
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,))
    try:
        yield from pool.map(run, batches)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


class _Normalize(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize(vectors)


def _weighted_mean(hidden: Tensor, weights: Tensor) -> Tensor:
    return (hidden * weights).sum(1) / weights.sum(1).clamp(min=1e-9)


def _first_token(module: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return tuple(each[:, :1] for each in inputs)
