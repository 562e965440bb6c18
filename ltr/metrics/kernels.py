"""Sums down ranked lists, each the exact mean over all orders of tied documents.

Arrays are in ranked order. `tie_ends[i]` is one past the last document that ties with document i.
Each function adds one value a list to `out`.
"""

from numpy import ndarray

from ltr.compiled import compiled


@compiled
def weighted_sum(gains: ndarray, weights: ndarray, tie_ends: ndarray, offsets: ndarray, out: ndarray) -> None:
    """Gains times the weight of their rank, down to the last weight."""
    for query in range(len(out)):
        start = first = offsets[query]
        stop = min(offsets[query + 1], first + len(weights))
        while start < stop:
            end = tie_ends[start]
            out[query] += gains[start:end].mean() * weights[start - first : min(end, stop) - first].sum()
            start = end


@compiled
def precision_sum(relevant: ndarray, cutoff: int, tie_ends: ndarray, offsets: ndarray, out: ndarray) -> None:
    """The precision at each relevant document."""
    for query in range(len(out)):
        start = first = offsets[query]
        stop, above = min(offsets[query + 1], first + cutoff), 0.0
        while start < stop:
            end = tie_ends[start]
            size, hits = end - start, relevant[start:end].sum()
            # Given that one rank in the tie holds a hit, the probability that any other does.
            others = (hits - 1) / max(size - 1, 1)
            for at in range(start, min(end, stop)):
                out[query] += hits / size * (above + 1 + (at - start) * others) / (at - first + 1)
            start, above = end, above + hits


@compiled
def threshold_precision_sum(
    relevant: ndarray, cutoff: int, tie_ends: ndarray, offsets: ndarray, out: ndarray
) -> None:
    """The precision at each relevant document's score as a threshold, which takes in all of its tie."""
    for query in range(len(out)):
        start = first = offsets[query]
        stop, above = min(offsets[query + 1], first + cutoff), 0.0
        while start < stop:
            end = tie_ends[start]
            hits = relevant[start:end].sum()
            out[query] += hits * (min(end, stop) - start) / (end - start) * (above + hits) / (end - first)
            start, above = end, above + hits


@compiled
def first_hit(relevant: ndarray, cutoff: int, tie_ends: ndarray, offsets: ndarray, out: ndarray) -> None:
    """The reciprocal rank of the first relevant document."""
    for query in range(len(out)):
        start = first = offsets[query]
        stop, none_yet = min(offsets[query + 1], first + cutoff), 1.0
        while start < stop and none_yet > 0:
            end = tie_ends[start]
            hits = relevant[start:end].sum()
            for at in range(start, min(end, stop)):
                probability = min(hits / (end - at), 1.0)
                out[query] += none_yet * probability / (at - first + 1)
                none_yet *= 1 - probability
            start = end


@compiled
def cascade(satisfies: ndarray, passes: ndarray, tie_ends: ndarray, offsets: ndarray, out: ndarray) -> None:
    """The reciprocal rank at which a user stops. `passes` is scratch space of the cutoff's size plus 1."""
    for query in range(len(out)):
        start = first = offsets[query]
        stop, reached = min(offsets[query + 1], first + len(passes) - 1), 1.0
        while start < stop:
            end = tie_ends[start]
            depth = min(end, stop) - start
            # passes[k]: the mean probability of passing k documents, over all subsets of the tie so far.
            passes[0] = 1.0
            for seen in range(1, end - start + 1):
                if seen <= depth:
                    passes[seen] = 0.0
                for k in range(min(seen, depth), 0, -1):
                    passes[k] += k / seen * ((1 - satisfies[start + seen - 1]) * passes[k - 1] - passes[k])
            for k in range(depth):
                out[query] += reached * (passes[k] - passes[k + 1]) / (start - first + k + 1)
            start, reached = end, reached * passes[depth]
