import numpy as np
import pandas as pd
import pytest
import torch

from ltr import evaluate
from ltr.columns.text import _code_points
from ltr.columns.words import make_alphabet, match, split_words
from tests.examples import read
from tests.probes import fit, lists_of, predict

LATIN, CHINESE = [chr(code) for code in range(97, 123)], [chr(0x4E00 + code) for code in range(3000)]


def words_of(*texts):
    codes = torch.from_numpy(_code_points(np.array(texts, np.dtypes.StringDType()), 80))
    return split_words(codes, torch.from_numpy(make_alphabet()), 80, 12)


def searches(seed, letters, length, space):
    """The relevant title has two of the query's words. Few words recur."""
    random, rows = np.random.default_rng(seed), []

    def words(count):
        return ["".join(random.choice(letters, length)) for _ in range(count)]

    for qid in range(80):
        query, relevant = words(3), random.integers(5)
        for at in range(5):
            title = random.permutation(words(4) + (query[:2] if at == relevant else words(2)))
            rows.append((qid, int(at == relevant), space.join(query), space.join(title)))
    return pd.DataFrame(rows, columns=["qid", "label", "query", "title"])


@pytest.mark.parametrize("script", [(LATIN, 6, " "), (CHINESE, 2, "")], ids=["latin", "chinese"])
def test_words_that_training_never_saw_match(script):
    ranker, rows = fit(searches(0, *script)), searches(1, *script)
    assert evaluate(rows.label, predict(ranker, rows), qid=rows.qid)["ndcg@10"] > 0.99


def test_case_accents_and_punctuation_make_no_other_word():
    plain, *others = words_of("cafe 4 x 8", "CAFÉ, 4x8", "Cafe\u0301 (\uff14*x-8)", " cafe\t4 x 8!").words
    assert (plain > 0).sum() == 4 and all((each == plain).all() for each in others)
    assert len(set(words_of("form from ab ba a aa").words[0, :6].tolist())) == 6


def test_bm25_is_the_formula():
    query, doc = words_of("red oak desk"), words_of("oak desk with oak legs")
    idf = torch.tensor([[3.0, 2.0, 0.5] + [0] * 9]).double()
    features, found = match(query, doc, idf, torch.ones_like(idf), mean_length=4)
    norm = 1.2 * (0.25 + 0.75 * 5 / 4)
    assert features[0, 0] == pytest.approx(2 * 2 / (2 + norm) + 0.5 / (1 + norm))
    assert found[0, :3].tolist() == [0, 1, 1]


def test_words_count_without_a_query():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=(100, 6))
    filler = (
        " ".join(random.choice([f"word{one}{two}" for one in LATIN for two in LATIN], 6)) for _ in range(600)
    )
    reviews = [
        f"{text} {'superb' if label else 'broken'}" for text, label in zip(filler, labels.flat, strict=True)
    ]
    rows = lists_of(labels, review=reviews)
    scores = predict(fit(rows[:420], train={"epochs": 3}), rows[420:])
    assert evaluate(rows.label[420:], scores, qid=rows.qid[420:])["ndcg@10"] > 0.99


def test_the_query_text_can_be_named_or_turned_off():
    rows = searches(0, LATIN, 6, " ").rename(columns={"query": "asked"})
    rows.assign(context=rows.asked.str[::-1] + " and so on").to_csv("a.csv", index=False)
    assert read("a.csv", query_text="asked").table.schema.roles["query_text"] == "asked"
    searches(0, LATIN, 6, " ").to_csv("b.csv", index=False)
    assert read("b.csv").table.schema.roles["query_text"] == "query"
    assert "query_text" not in read("b.csv", query_text=None).table.schema.roles
