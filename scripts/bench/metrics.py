"""NDCG@10 over the workload's 2,064 lists, beside scikit-learn and pytrec_eval."""

import numpy as np
import pytrec_eval
from sklearn.metrics import ndcg_score

from ltr import evaluate
from ltr.io.read import read_dataset
from scripts.bench.timing import header, medians, row
from scripts.bench.workload import Workload


def run(workload: Workload) -> None:
    data = read_dataset([workload.train])
    scores = np.random.default_rng(0).random(len(data.rows), np.float32)
    lists = list(
        zip(np.split(data.labels, data.offsets[1:-1]), np.split(scores, data.offsets[1:-1]), strict=True)
    )
    qrels = {str(at): {str(doc): int(y) for doc, y in enumerate(ys)} for at, (ys, _) in enumerate(lists)}
    ranked = {str(at): {str(doc): float(s) for doc, s in enumerate(ss)} for at, (_, ss) in enumerate(lists)}
    queries = np.arange(len(data)).repeat(data.lengths)
    trec = pytrec_eval.RelevanceEvaluator(qrels, {"ndcg_cut.10"})
    peers = {
        "scikit-learn's `ndcg_score`, a call a list": lambda: [ndcg_score([y], [s], k=10) for y, s in lists],
        "pytrec_eval, judgments already loaded": lambda: trec.evaluate(ranked),
    }
    ours, *theirs = medians(
        lambda: evaluate(data.labels, scores, qid=queries, metrics="ndcg@10"), *peers.values()
    )
    header("peer", "`ltr.evaluate`, s", "peer, s", "ratio")
    for name, seconds in zip(peers, theirs, strict=True):
        row(name, ours, seconds, seconds / ours)
