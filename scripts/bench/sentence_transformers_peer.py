"""Score or fine-tune with sentence-transformers. It runs under that library's own Python, and prints JSON."""

import argparse
import json
import tempfile
import time

import pandas as pd
import torch
from datasets import Dataset
from sentence_transformers import (
    CrossEncoder,
    CrossEncoderTrainer,
    CrossEncoderTrainingArguments,
    SentenceTransformer,
)
from sentence_transformers.cross_encoder.losses import ListNetLoss

parser = argparse.ArgumentParser()
parser.add_argument("job", choices=["cross-encoder", "cosine", "finetune"])
parser.add_argument("model")
parser.add_argument("test", help="Parquet with the columns qid, label, query and text")
parser.add_argument("--train")
parser.add_argument("--lr", type=float, default=2e-5)
parser.add_argument("--batch-size", type=int, default=32)
parser.add_argument("--bf16", action="store_true")
options = parser.parse_args()
test, result = pd.read_parquet(options.test), {}
model = (SentenceTransformer if options.job == "cosine" else CrossEncoder)(options.model)

if options.job == "finetune":
    lists = [rows for _, rows in pd.read_parquet(options.train).groupby("qid") if rows.label.nunique() > 1]
    # Its ListNet takes a softmax of the labels. Sorted documents spare it padding.
    lists = [rows.sort_values("text", key=lambda texts: texts.str.len()) for rows in lists]
    columns = {
        "query": [rows["query"].iloc[0] for rows in lists],
        "docs": [list(rows.text) for rows in lists],
    }
    with tempfile.TemporaryDirectory() as out:
        arguments = CrossEncoderTrainingArguments(
            out,
            num_train_epochs=1,
            per_device_train_batch_size=8,
            learning_rate=options.lr,
            warmup_steps=0.1,
            bf16=options.bf16,
            use_cpu=not torch.cuda.is_available(),
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        dataset = Dataset.from_dict(columns | {"labels": [list(map(float, rows.label)) for rows in lists]})
        trainer = CrossEncoderTrainer(
            model,
            arguments,
            dataset,
            loss=ListNetLoss(model, mini_batch_size=128 if torch.cuda.is_available() else 16),
        )
        started = time.perf_counter()
        trainer.train()
        result["training"] = sum(map(len, lists)) / (time.perf_counter() - started)

if options.job == "cross-encoder":  # The first call loads kernels.
    model.predict(list(zip(test["query"][:64], test.text[:64], strict=True)))
started = time.perf_counter()
if options.job == "cosine":  # Each distinct text once, as a careful user would.
    (query_of, queries), (text_of, texts) = test["query"].factorize(), test.text.factorize()
    settings = {"batch_size": options.batch_size, "normalize_embeddings": True}
    query_vectors = model.encode_query(list(queries), **settings)[query_of]
    scores = (query_vectors * model.encode_document(list(texts), **settings)[text_of]).sum(1)
else:
    scores = model.predict(list(zip(test["query"], test.text, strict=True)), batch_size=options.batch_size)
print(
    json.dumps(result | {"scoring": len(test) / (time.perf_counter() - started), "scores": scores.tolist()})
)
