"""Clicks, preferences and soft labels."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from tests.examples import QUICK, TEST, TRAIN, VALID, read, write


def click_log(name, seed, shuffle=1.5):
    """Only `good` matters, but the old ranker sorted by `promoted`. A look has the chance 1 / position."""
    random = np.random.default_rng(seed)
    good, promoted = random.normal(size=(2, 1500, 6))
    position = (-promoted + shuffle * random.normal(size=good.shape)).argsort().argsort() + 1
    relevant = good + 0.5 * random.normal(size=good.shape) > 0.5
    columns = {"position": position, "propensity": 1 / position, "good": good, "promoted": promoted}
    columns |= {"click": random.random(good.shape) < relevant / position, "relevant": relevant}
    frame = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    return write(name, frame.assign(qid=frame.index // 6).to_csv(index=False))


def true_ndcg(ltr, run):
    judged = write(
        "judged.csv", pd.read_csv(click_log("c.csv", 1))[["qid", "relevant", "good", "promoted"]].to_csv()
    )
    return ltr("eval", "--checkpoint", run, "--data", judged, "--json").json["metrics"]["ndcg@10"]


CLICKS = [*QUICK, "train.batch_size=32", "data.label=click", "data.features=[good, promoted]"]


@pytest.mark.parametrize(
    ("role", "loss"), [("position", "{}"), ("position", "listmle"), ("propensity", "{}")]
)
def test_correction_regains_what_raw_clicks_lose(ltr, role, loss):
    log, settings = click_log("log.csv", 0), [*CLICKS, f"loss={loss}"]
    ltr("train", "--data", log, "--out", "raw", set=[*settings, "data.position=null"])
    ltr("train", "--data", log, "--out", "unbiased", set=[*settings, "data.label=relevant"])
    outcome = ltr(
        "train", "--data", log, "--out", "corrected", "--json", set=[*settings, f"data.{role}={role}"]
    )
    raw, unbiased, corrected = (true_ndcg(ltr, run) for run in ("raw", "unbiased", "corrected"))
    assert unbiased - corrected < 0.3 * (unbiased - raw) and unbiased - raw > 0.005
    assert outcome.json["valid"]["convention"]["ndcg_corrected"] and "cannot identify" not in outcome.err
    if role == "position":
        assert list(outcome.json["examination"].values()) == pytest.approx(1 / np.arange(1, 7), abs=0.1)


def test_corrected_validation_prefers_the_better_ranker(ltr):
    log = click_log("log.csv", 0, shuffle=0)
    pd.read_csv(log).eval("biased = good + 0.4 * promoted").to_csv(log, index=False)

    def lead_of_good(*settings):
        good, biased = (
            ltr(
                "eval", "--data", log, "--score-column", name, "--json", set=["data.label=click", *settings]
            ).json
            for name in ("good", "biased")
        )
        return good["metrics"]["ndcg@10"] - biased["metrics"]["ndcg@10"]

    assert lead_of_good() < 0 < lead_of_good("data.propensity=propensity")


def test_a_log_that_cannot_identify_the_curve_says_so(ltr):
    log = click_log("log.csv", 0, shuffle=0)
    outcome = ltr("train", "--data", log, set=[*CLICKS, "train.epochs=1", "data.position=position"])
    assert "cannot identify position bias" in outcome.err
    settings = [*CLICKS, "data.position=position", "data.features=[good, position]"]
    assert "cannot be a feature" in ltr("train", "--data", log, set=settings, code=2).err


def preferences_of(path):
    data, rows = read(path), []
    for query, start, end in zip(data.queries, data.offsets, data.offsets[1:], strict=False):
        docs, labels = data.table.doc_ids(data.rows[start:end]), data.labels[start:end]
        rows += [
            (query, docs[i], docs[j]) for i, j in permutations(range(end - start), 2) if labels[i] > labels[j]
        ]
    return pd.DataFrame(rows, columns=["query", "winner", "loser"])


@pytest.mark.parametrize("loss", [[], ["loss=ranknet"]])
def test_preferences_alone_train_stop_and_evaluate(ltr, loss):
    pd.concat(map(preferences_of, (TRAIN, TEST))).sample(frac=0.3, random_state=0).to_csv(
        "pairs.csv", index=False
    )
    unlabelled = write(
        "a.txt", "".join("0" + line[1:] for line in TRAIN.read_text().splitlines(keepends=True))
    )
    settings = [*QUICK, "data.preferences=pairs.csv", *loss]
    result = ltr("train", "--data", unlabelled, "--test", TEST, "--out", "run", "--json", set=settings).json
    assert result["test"]["metrics"]["pair_accuracy"] > 0.8
    assert ltr("eval", "--checkpoint", "run", "--data", TEST, "--json").json == result["test"]
    graded = ltr("eval", "--checkpoint", "run", "--data", VALID, "--metric", "ndcg@10", "--json").json
    assert graded["metrics"]["ndcg@10"] > 0.8


def test_pair_accuracy_counts_repeats_contradictions_and_ties(ltr):
    data = write("a.csv", "qid,doc_id,score\n1,a,2\n1,b,1\n1,c,1\n")
    arguments = "eval", "--data", data, "--score-column", "score", "--set=data.preferences=pairs.csv"
    write("pairs.csv", "qid,winner,loser,count\n1,a,b,2\n1,a,b,1\n1,b,a,1\n1,b,c,1\n")
    assert ltr(*arguments, "--json").json["metrics"] == {"pair_accuracy": 3.5 / 5}
    write("pairs.csv", "qid,winner,loser\n1,a,b\n1,a,z\n")
    assert "pairs.csv:3: the loser is no document" in ltr(*arguments, code=2).err


def test_another_models_scores_teach_a_student(ltr, run):
    ltr("predict", "--checkpoint", run, "--data", TRAIN, "--out", "teacher.txt")
    unlabelled = write(
        "a.txt", "".join("0" + line[1:] for line in TRAIN.read_text().splitlines(keepends=True))
    )
    settings = [*QUICK, "data.label_file=teacher.txt"]
    result = ltr("train", "--data", unlabelled, "--test", TEST, "--json", set=settings).json
    assert result["test"]["metrics"]["ndcg@10"] > 0.8
    assert "but the data has" in ltr("train", "--data", VALID, set=settings, code=2).err
