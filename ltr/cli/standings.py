"""Print a comparison, and the verdicts of its gate."""

from dataclasses import asdict

from ltr.cli.terminal import print_json, print_table, print_text
from ltr.errors import some
from ltr.experiments.gate import FAILED, MIN_TO_FAIL, PASSED, TOO_FEW, Check, Gate
from ltr.experiments.results import summary
from ltr.experiments.standings import Standing

_SEGMENTS_SHOWN = 20


def show(table: list[Standing], margin: float | None, by: str | None, json: bool) -> bool:
    """Returns whether all candidates passed, if there is a gate."""
    first, is_gated = table[0], margin is not None
    gates = [Gate.of(first, each, margin or 0) for each in table[1:]]
    if json:
        verdicts = [asdict(gate) | {"verdict": gate.verdict} for gate in gates]
        print_json(
            summary(table) | ({"gate": {"margin": margin, "candidates": verdicts}} if is_gated else {})
        )
    else:
        _print_standings(table)
        for gate in gates:
            if by:
                _print_segments(gate, by, is_gated)
            if margin is not None:
                print()
                print_text(_verdict(gate, first, margin))
    return not is_gated or all(gate.verdict == PASSED for gate in gates)


def _print_segments(gate: Gate, by: str, is_gated: bool) -> None:
    segments = sorted(gate.segments.items(), key=lambda item: item[1].verdict != FAILED)
    guards = {PASSED: PASSED, FAILED: FAILED, TOO_FEW: "undecided"}
    rows = [
        [
            name or "(empty)",
            check.queries,
            f"{check.change:+}" if check.queries >= MIN_TO_FAIL else "",
            guards[check.verdict] * is_gated,
        ]
        for name, check in segments[:_SEGMENTS_SHOWN]
    ]
    print()
    print_table([by, "queries", f"difference of {gate.name}", "guard" * is_gated], rows)
    blocks = " Only a failed segment stops the release." * is_gated
    more = f" --json has all {len(segments):,}." if segments[_SEGMENTS_SHOWN:] else ""
    print_text(f"These intervals hold together at 95%.{blocks}{more}")


def _verdict(gate: Gate, first: Standing, margin: float) -> str:
    def measured(check: Check) -> str:
        return f"{next(iter(first.estimates))} differs by {check.change:+} over {check.queries:,} queries"

    overall, against = gate.overall, f"{first.name!r} by more than {margin:g}"
    if gate.verdict == PASSED:
        return f"Gate passed: {gate.name!r} is not worse than {against}. Its {measured(overall)}."
    if overall.verdict == FAILED:
        return f"Gate failed: {gate.name!r} is worse than {against}. Its {measured(overall)}."
    if failed := [name for name, check in gate.segments.items() if check.verdict == FAILED]:
        return f"Gate failed: in {some(failed)}, {gate.name!r} is worse than {against}."
    advice = f"About {overall.needed:,} such queries would settle it." if overall.needed else ""
    advice = advice or "It is more likely to fail than to pass on more."
    doubt = f"too few queries to tell if {gate.name!r} is worse than {against}"
    return f"Gate not passed: {doubt}. Its {measured(overall)}. {advice}"


def _print_standings(table: list[Standing]) -> None:
    first = table[0]
    for metric in (name for name, count in first.result.counts.items() if count):
        rows: list[list[object]] = []
        for each in table:
            test = ["", "", ""]
            if change := each.differences.get(metric):
                record = f"{change.wins}/{change.ties}/{change.losses}"
                test = [f"{change.estimate:+}", f"{change.p:.3f}" if change.p >= 0.001 else "<0.001", record]
            seconds = "" if each.seconds is None else f"{each.seconds:.1f}"
            rows.append(
                [
                    each.name,
                    f"{each.estimates[metric]}",
                    *test,
                    f"{each.seed_sd[metric]:.4f}" if each.seed_sd else "",
                    seconds,
                ]
            )
        header = ["", metric, *(["difference", "p", "win/tie/loss"] if table[1:] else [""] * 3)]
        print_table([*header, "seed sd" if first.seed_sd else "", "" if first.seconds is None else "s"], rows)
        print()
    metric = next(iter(first.estimates))
    for verdict, words in (("better", "Better than"), ("worse", "Worse than"), ("noise", "Within noise of")):
        if names := [each.name for each in table[1:] if each.differences[metric].verdict == verdict]:
            print_text(f"{words} {first.name!r} on {metric}: {some(names, len(names))}.")
    tested = " p is of a paired t-test, Holm-corrected." if table[1:] else ""
    timed = "" if first.seconds is None else " s is the seconds of one training."
    print_text(f"± is the 95% interval over {first.result.counts[metric]:,} queries.{tested}{timed}")
    print_text(first.result.caption)
    if curve := " ".join(f"{at}={value:.2f}" for at, value in first.result.examination.items()):
        print_text(f"All are judged by the mean of the learned curves. Examination by position: {curve}")
