"""Read a pretrained model from a folder or the Hugging Face Hub. No code or pickle of the model's is run."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from ltr.columns.kind import State
from ltr.errors import InputError, needing, some
from ltr.files import read_text
from ltr.models.pretrained.network import POOLINGS, architecture_of

log = logging.getLogger(__name__)
_WEIGHTS = ("model.safetensors", "model-*.safetensors")
_DOWNLOADED = ["*.json", "*.txt", "*.model", *_WEIGHTS, "*_Dense/model.safetensors"]
# Older releases of sentence-transformers wrote a flag for each pooling.
_POOLING_FLAGS = {"cls_token": "cls", "max_tokens": "max", "mean_tokens": "mean"}
_DEFAULT_MAX_TOKENS = 512


def read_pretrained(name: str) -> State:
    """The fields of a `TextModel`. They are all that it needs, so the name is never looked up again."""
    with needing("text"):
        import transformers  # noqa: F401

    folder = Path(name) if Path(name).is_dir() else _download(name)
    files = sorted(each for each in folder.rglob("*") if each.suffix in (".json", ".safetensors"))
    return _read(name, folder, tuple((each, each.stat().st_mtime_ns) for each in files))


@lru_cache  # The folds and trials of one process must all get the same revision.
def _download(name: str) -> Path:
    from huggingface_hub import errors, snapshot_download, utils

    log.info(f"Fetching {name} from the Hugging Face Hub, unless it is cached")
    try:
        with utils.disable_progress_bars():
            return Path(snapshot_download(name, allow_patterns=_DOWNLOADED))
    except errors.HFValidationError:
        problem = "it is neither a folder nor a name like `owner/model`. Paths start at the config's folder."
    except errors.GatedRepoError:
        problem = "its owner restricts access. Accept its terms on the Hub, and set HF_TOKEN."
    except errors.RepositoryNotFoundError:
        problem = "there is no such folder, and no such model on the Hub. Check the name, or set HF_TOKEN."
    except (OSError, errors.HfHubHTTPError) as error:
        problem = (
            f"it is no folder and is not cached, and the Hub did not supply it ({type(error).__name__})."
        )
        problem += " Check the name and the network, or name a folder that holds the model."
    raise InputError(f"model.pretrained: {name}: {problem}")


@lru_cache(4)
def _read(name: str, folder: Path, modification_times: object) -> State:
    try:
        with _quietly(), torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)  # A pooler that the files lack is never used, but is among the weights.
            state = _state_of(folder)
    except InputError as error:
        raise InputError(f"model.pretrained: {name}: {error}") from None
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        cause = f"transformers cannot read it ({str(error).strip().splitlines()[0][:200]})"
        raise InputError(f"model.pretrained: {name}: {cause}. Fetch or save it again.") from None
    digest = blake2b(json.dumps(state | {"weights": list(state["weights"])}).encode(), digest_size=16)
    for weight in state["weights"].values():
        digest.update(np.ascontiguousarray(weight).data)
    return state | {"name": name, "digest": digest.hexdigest()}


def _state_of(folder: Path) -> State:
    if not (folder / "config.json").exists():
        raise InputError("it has no config.json. Name a folder that `save_pretrained` wrote.")
    settings = _json(folder / "config.json")
    is_cross_encoder = any(
        each.endswith("SequenceClassification") for each in settings.get("architectures") or ()
    )
    head, head_weights = _head(folder, is_cross_encoder)
    auto_class, config = architecture_of(json.dumps(settings), is_cross_encoder)
    if is_cross_encoder and config.num_labels > 2:
        raise InputError(f"it gives {config.num_labels} classes and no one score. Name a reranker.")
    if not (files := [file for pattern in _WEIGHTS for file in sorted(folder.glob(pattern))]):
        raise InputError("it has no model.safetensors, and pickled weights are never opened. Convert them.")
    weights = {key: value for file in files for key, value in load_file(file).items()}
    network, report = auto_class._model_mapping[type(config)].from_pretrained(
        None, config=config, state_dict=weights, dtype=torch.float32, output_loading_info=True
    )
    if missing := sorted(key for key in report["missing_keys"] if is_cross_encoder or "pooler" not in key):
        raise InputError(f"it lacks the weights {some(missing, 3)}, or needs code of its own. Name another.")
    weights = {f"network.{key}": value for key, value in network.state_dict().items()} | head_weights
    state = {"config": json.dumps(settings), **head, **_tokenizer(folder, config, head["prompts"])}
    return state | {"weights": {key: value.numpy() for key, value in weights.items()}}


def _head(folder: Path, is_cross_encoder: bool) -> tuple[State, dict[str, torch.Tensor]]:
    """What sentence-transformers puts around the network. Without its files, an encoder takes the mean."""
    settings = _json(folder / "config_sentence_transformers.json")
    prompts = settings.get("prompts") or {}
    default = prompts.get(settings.get("default_prompt_name")) or ""
    if settings.get("model_type") not in (None, "SentenceTransformer", "CrossEncoder"):
        raise InputError(f"it is a {settings['model_type']}. Name a cross-encoder or a sentence encoder.")
    of_document = next(filter(None, map(prompts.get, ("document", "passage", "corpus"))), default)
    own = [default, ""] if is_cross_encoder else [prompts.get("query") or default, of_document]
    head: State = {"prompts": own, "pooling": [] if is_cross_encoder else ["mean"], "layers": []}
    weights = {}
    for module in _json(folder / "modules.json") or ():
        kind, options = module["type"].rpartition(".")[2], _json(folder / module["path"] / "config.json")
        activation = options.get("activation_function", "").rpartition(".")[2]
        if kind == "Pooling" and not is_cross_encoder:
            head["pooling"] = _pooling(options)
            head["pools_prompt"] = options.get("include_prompt", True)
        elif kind == "Normalize":
            head["layers"].append("normalize")
        elif kind == "Dense" and activation in ("Identity", "Tanh") and not options.get("use_residual"):
            stored, layer = load_file(folder / module["path"] / "model.safetensors"), len(head["layers"])
            weight = weights[f"layers.{layer}.weight"] = stored["linear.weight"].float()
            weights[f"layers.{layer}.bias"] = stored.get("linear.bias", torch.zeros(len(weight))).float()
            head["layers"] += [len(weight), "tanh"] if activation == "Tanh" else [len(weight)]
        elif (
            kind != "Transformer" or module["path"] or not module["type"].startswith("sentence_transformers.")
        ):
            raise InputError(f"its module {module['type']} is not supported. Name another model.")
    return head, weights


def _pooling(options: dict[str, Any]) -> list[str]:
    flags = [key.removeprefix("pooling_mode_") for key, on in options.items() if "_mode_" in key and on]
    modes = options.get("pooling_mode") or [_POOLING_FLAGS.get(flag, flag) for flag in flags] or "mean"
    if unknown := set(modes := [modes] if isinstance(modes, str) else modes) - set(POOLINGS):
        raise InputError(f"its pooling {some(unknown)} is not supported. Name another model.")
    return list(modes)


def _tokenizer(folder: Path, config: Any, prompts: list[str]) -> State:
    from tokenizers import Tokenizer, normalizers
    from transformers import AutoTokenizer

    wrapped = AutoTokenizer.from_pretrained(
        folder, config=config, trust_remote_code=False, local_files_only=True
    )
    if not hasattr(wrapped, "backend_tokenizer") or len(wrapped) <= len(wrapped.all_special_ids):
        raise InputError("it has no tokenizer.json. Save its tokenizer in the same folder.")
    tokenizer = Tokenizer.from_str(wrapped.backend_tokenizer.to_str())
    own = _json(folder / "sentence_bert_config.json")
    if own.get("do_lower_case"):
        steps = [normalizers.Lowercase(), *filter(None, [tokenizer.normalizer])]
        tokenizer.normalizer = normalizers.Sequence(steps)
    positions = getattr(config, "max_position_embeddings", -1)
    limit = own.get("max_seq_length") or wrapped.model_max_length
    tokenizer.enable_truncation(min(limit, positions if positions > 0 else _DEFAULT_MAX_TOKENS))
    tokenizer.enable_padding(
        pad_id=next(each for each in (config.pad_token_id, wrapped.pad_token_id, 0) if each is not None)
    )
    prompt_ids = [tokenizer.encode(prompt).ids if prompt else [] for prompt in prompts]
    return {
        "tokenizer": tokenizer.to_str(),
        "token_types": "token_type_ids" in wrapped.model_input_names,
        "prompt_tokens": [len(ids) - bool(ids and ids[-1] in wrapped.all_special_ids) for ids in prompt_ids],
    }


def _json(path: Path) -> Any:
    return json.loads(read_text(path)) if path.exists() else {}


@contextmanager
def _quietly() -> Iterator[None]:
    from transformers.utils import logging

    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()
