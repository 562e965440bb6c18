"""Tiny random transformers, saved as their libraries save them, and text for them to read."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import torch

WORDS = "oak pine steel glass desk lamp chair bench red blue query passage".split()  # noqa: SIM905
MAX_TOKENS = 24


def save(folder, cross_encoder, files=None, family="Bert", labels=1, max_tokens=MAX_TOKENS):
    """`files` maps further names to JSON content."""
    import transformers

    transformers.logging.disable_progress_bar()
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    tokenizer = getattr(transformers, f"{family}Tokenizer")(
        {word: index for index, word in enumerate(vocabulary)}, model_max_length=max_tokens
    )
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    config = getattr(transformers, f"{family}Config")(
        vocab_size=len(vocabulary), num_labels=labels, initializer_range=0.3, **sizes
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = getattr(transformers, family + ("ForSequenceClassification" if cross_encoder else "Model"))
        network(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    for name, content in (files or {}).items():
        Path(folder, name).parent.mkdir(exist_ok=True)
        Path(folder, name).write_text(json.dumps(content))
    return str(folder)


def sentence_files(pooling, *more, prompts=None):
    modules = [("Transformer", ""), ("Pooling", "1_Pooling"), *((each, f"2_{each}") for each in more)]
    return {
        "modules.json": [
            {"type": f"sentence_transformers.models.{kind}", "path": path} for kind, path in modules
        ],
        "1_Pooling/config.json": pooling,
        "config_sentence_transformers.json": {"prompts": prompts or {}},
    }


def library_outputs(folder, *texts):
    """What transformers itself gives for each text or pair alone: logits, or hidden states."""
    import transformers

    auto = transformers.AutoModelForSequenceClassification if texts[1:] else transformers.AutoModel
    tokenizer, network = transformers.AutoTokenizer.from_pretrained(folder), auto.from_pretrained(folder)
    with torch.no_grad():
        inputs = (
            tokenizer(*([one] for one in each), truncation=True, return_tensors="pt")
            for each in zip(*texts, strict=True)
        )
        return [network(**each)[0][0].numpy() for each in inputs]


def searches(lists=40, length=6):
    """A title is relevant if `oak` comes before `pine`, which no bag of words can tell."""
    random, rows = np.random.default_rng(0), []
    for qid in range(lists):
        query = " ".join(random.choice(WORDS[2:10], 2))
        for label in random.permutation(length) % 2:
            title = ["oak pine" if label else "pine oak", *random.choice(WORDS[2:10], random.integers(1, 9))]
            rows.append((qid, label, query, " ".join(title), random.random()))
    return pd.DataFrame(rows, columns=["qid", "label", "query", "title", "price"])


TEXT = {"text": ["query", "title"], "query_text": "query", "split_group": None}
