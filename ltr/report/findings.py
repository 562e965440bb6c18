"""What looks wrong in a run, and which setting to try."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ltr.data.leaks import find_leaks
from ltr.metrics.statistics import Estimate
from ltr.report.run import Run

_MIN_QUERIES = 50
_NEARLY_PERFECT = 0.99


@dataclass(frozen=True)
class Finding:
    title: str
    evidence: str
    remedy: str = ""  # Backticks mark code, so it must not hold the user's text.


def findings(run: Run) -> list[Finding]:
    """Run every check on the run's training log, data and held-out results."""
    checks = (_leak, _exploding_gradients, _collapse, _overfitting, _still_improving, _too_few_queries)
    return [finding for check in checks for finding in check(run)]


def _leak(run: Run) -> Iterator[Finding]:
    if not run.splits or run.config.data.preferences or run.config.data.label_file:
        return
    causes = {leak.feature: leak.cause for leak in find_leaks(run.splits.train)}
    if (best := run.best_feature) and best.result > _NEARLY_PERFECT and run.metric.startswith("ndcg"):
        causes.setdefault(best.name, f"alone reaches {run.metric} {best.result:.4f}")
    for name, cause in causes.items():
        remedy = "If it is known only after the label, name it in `data.ignore`."
        yield Finding("A leaked feature", f"Feature “{name}” {cause}.", remedy)


def _exploding_gradients(run: Run) -> Iterator[Finding]:
    norms, kl = run.curve("grad_norm"), run.curve("top_one_kl")
    scaled_by_labels = any(term.name == "mse" for term in run.config.loss.terms)
    if run.failure and any(text in run.failure for text in ("not finite", "overflowed", "nan values")):
        evidence = "Training produced NaN or infinite values."
    elif len(norms) and (norms > 50 * np.minimum.accumulate(norms).clip(0.1)).any():
        lowest = norms[: norms.argmax() + 1].min()
        evidence = f"The gradient norm rose from {lowest:.3g} to {norms.max():.3g}."
    elif len(kl) and kl.max() > 50 and not scaled_by_labels:
        evidence = f"The scores diverged: top-one KL reached {kl.max():.3g}."
    else:
        return
    remedy = "Lower `train.lr`, raise `train.warmup_steps`, or set `train.clip_norm`."
    yield Finding("Exploding gradients", evidence, remedy)


def _collapse(run: Run) -> Iterator[Finding]:
    if run.history and run.history[-1].get("collapsed"):
        evidence = "In the last epoch the scores were constant within every list."
        remedy = "Lower `train.lr`, and check that the features vary within lists."
        yield Finding("Collapse", evidence, remedy)


def _overfitting(run: Run) -> Iterator[Finding]:
    results, losses, best = run.curve(run.metric), run.curve("loss"), run.best_epoch - 1
    if len(results) < best + 3 or run.history[-1]["collapsed"]:
        return
    final = results[-2:].mean()
    if results[best] - final > max(0.01, _margin(run) / 2) and losses[-1] < losses[best]:
        drop = f"validation {run.metric} fell from {results[best]:.4f} to {final:.4f}"
        evidence = f"After epoch {best + 1} the training loss kept falling, while {drop}."
        remedy = "Raise `model.noise` or `model.dropout`, or shrink `model.hidden`."
        yield Finding("Overfitting", f"{evidence} The best epoch was kept.", remedy)


def _still_improving(run: Run) -> Iterator[Finding]:
    results = run.curve(run.metric)
    if len(results) < 2 or not run.finished or run.best_epoch < 0.9 * len(results):
        return
    first_half, best = results[: len(results) // 2].max(), results.max()
    if best - first_half > max(0.005, _margin(run) / 2):
        evidence = f"In the second half, validation {run.metric} rose from {first_half:.4f} to {best:.4f}."
        yield Finding("Still improving", evidence, "Raise `train.epochs` or `train.lr`.")


def _too_few_queries(run: Run) -> Iterator[Finding]:
    for split in run.held_out:
        if (count := run.results[split].counts[run.metric]) < _MIN_QUERIES:
            name = "validation" if split == "valid" else split
            evidence = f"Only {count} {name} queries were evaluated, so the metrics are noisy."
            remedy = "Judge more queries, or cross-validate with `ltr compare`."
            yield Finding("Too few queries to tell", evidence, remedy)
            return


def _margin(run: Run) -> float:
    """Half the width of the validation metric's 95% interval, which is the scale of its noise."""
    if "valid" not in run.held_out:
        return 0.0
    return Estimate.of(run.results["valid"].per_query[run.metric]).margin or 0.0
