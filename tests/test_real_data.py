"""On the real data in the folder that LTR_DATA names. docs/architecture.md gives its layout."""

import gzip

import numpy as np
import pytest

from ltr.metrics import Evaluator
from ltr.registry import LOSSES
from tests.examples import read


def test_mslr_values_are_pythons(real_data):
    path = real_data / "mslr" / "S1.txt.gz"
    rows = [line.split()[2:] for line in gzip.decompress(path.read_bytes()).splitlines()]
    expected = np.float32([[float(pair.split(b":")[1]) for pair in row] for row in rows])
    np.testing.assert_array_equal(read(path).table.features, expected)


def test_mq2008_gives_the_known_floors_and_ceilings(real_data):
    data = read(real_data / "mq2008")
    assert Evaluator()(data, np.zeros(len(data.rows))).means["ndcg@10"] == pytest.approx(0.4667, abs=5e-5)
    perfect = Evaluator(["ndcg@5", "ndcg@10"], "letor")(data, data.labels).means
    assert list(perfect.values()) == pytest.approx([0.7194, 0.3737], abs=5e-5)


@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss_learns_mq2008(ltr, real_data, loss):
    files = "--data", real_data / "mq2008" / "S1.txt.gz", "--valid", real_data / "mq2008" / "S4.txt.gz"
    result = ltr("train", *files, "--json", set=[f"loss={loss}", "train.epochs=2"]).json
    assert result["valid"]["metrics"]["ndcg@10"] > 0.62


def test_movies_needs_no_config(ltr, real_data):
    outcome = ltr("train", "--data", real_data / "movies" / "S1.parquet", "--json", set=["train.epochs=1"])
    assert outcome.json["valid"]["metrics"]["ndcg@10"] > 0.8 and "Text: 'query'" in outcome.err


def test_hotels_is_refused_until_its_leaks_are_named(ltr, real_data):
    arguments = "train", "--data", real_data / "hotels" / "clicks.csv.gz", "--set=train.epochs=2"
    named = ["data.ignore=[gross_bookings_usd,booking_bool]"]
    assert named[0] in ltr(*arguments, code=2).err
    curve = ltr(*arguments, "--json", set=named).json["examination"]
    assert curve["1"] > 2 * curve["12"]
