"""The scripts behind the quality page still fit the library."""

import numpy as np

from ltr.metrics import Evaluator
from ltr.report.floors import single_features
from scripts.simulate_clicks import click_log, neural
from tests.examples import VALID, read


def test_simulated_clicks_are_corrected_only_where_that_is_asked():
    judged, random = read(VALID), np.random.default_rng(0)
    logger = single_features(judged, Evaluator())[-1]
    train, valid = (click_log(judged.select(np.arange(first, 40, 2)), logger, 2, random) for first in (0, 1))
    raw, corrected = (
        neural({"epochs": 1}, train, valid, judged, "click", **roles)
        for roles in ({}, {"position": "position"})
    )
    assert not np.allclose(raw, corrected)
