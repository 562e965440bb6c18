import numpy as np
import pandas as pd
import pytest
import torch

from ltr import InputError
from ltr.config import TrainConfig, load_config
from ltr.config.losses import LOSSES
from ltr.data import batching
from ltr.training.defaults import with_defaults
from ltr.training.optimizer import learning_rate
from ltr.training.validation import measure
from tests.examples import SHOP, TRAIN, VALID, lists_of, read, trainer, write

EVERY_LOSS = [*LOSSES, "{name: listmle, ties: partial}", "[listnet, {name: mse, weight: 0.5}]"]


def gradients(*settings, train=None):
    """Of each update in one epoch. The weights stay put, so that rounding cannot grow."""
    learner, seen = trainer("train.epochs=1", "model.noise=0", *settings, train=train), []

    def record(step):
        seen.append(learner.optimizer.gradient.clone())
        return learner.optimizer.gradient.zero_().sum()

    learner.optimizer.step = record
    learner.fit()
    return torch.stack(seen)


@pytest.mark.parametrize("loss", EVERY_LOSS)
def test_every_loss_learns_with_supcon_and_sampling(loss):
    learner = trainer(f"loss={loss}", "loss.supcon={weight: 0.05}", "sampling.max_docs=12", valid=read(VALID))
    assert measure(learner.fit(), read(VALID)).means["ndcg@10"] > 0.8  # Constant scores give 0.5.
    assert learner.history[-1]["supcon"] > 0


@pytest.mark.parametrize("loss", EVERY_LOSS)
def test_accumulation_gives_the_large_batch_with_its_short_last_one(loss):
    settings = f"loss={loss}", "loss.supcon={scope: query}", "sampling.max_docs=12", "model.type=attention"
    large = gradients(*settings, "train.batch_size=60")
    assert len(large) == 3
    torch.testing.assert_close(gradients(*settings, "train.batch_size=15", "train.accumulate=4"), large)


def test_how_a_batch_is_cut_and_padded_changes_nothing(monkeypatch):
    whole = gradients("model.type=attention")
    monkeypatch.setattr(batching, "MAX_PASS_ROWS", 100)
    monkeypatch.setattr(batching, "_WORTH_A_GROUP", 5)
    torch.testing.assert_close(gradients("model.type=attention"), whole)


def test_one_huge_list_does_not_widen_the_others():
    random = np.random.default_rng(0)
    labels = [random.integers(2, size=size) for size in (100_000, *[5] * 30)]
    lists = trainer("sampling.max_docs=null", train=lists_of(labels, random.random((100_150, 1)))).lists
    batches = lists.draw(random).batches(np.arange(len(lists.data)), 64)
    assert 100_000 < sum(group.mask.numel() for batch in batches for group in batch.groups) <= 100_150


def test_a_mix_is_the_weighted_sum():
    one, other = gradients("loss=listnet"), gradients("loss=ranknet")
    torch.testing.assert_close(gradients("loss=[listnet, {name: ranknet, weight: 0.5}]"), one + 0.5 * other)


def test_a_weight_of_two_counts_a_list_twice():
    shop = pd.read_csv(SHOP)[:160].assign(price=lambda rows: rows.index % 2)[["query_id", "grade", "price"]]
    first = shop.query_id == "q1"
    weighted = write("a.csv", shop.assign(weight=1 + first).to_csv())
    doubled = write("b.csv", pd.concat([shop, shop[first].assign(query_id="again")]).to_csv())
    one, other = (gradients("train.batch_size=99", train=read(path)) for path in (weighted, doubled))
    torch.testing.assert_close(one, other)


@pytest.mark.parametrize("scope", ["query", "batch", "memory"])
def test_supcon_acts_in_every_scope(scope):
    learner = trainer(f"loss.supcon={{scope: {scope}, weight: 1, memory: 64}}")
    learner.fit()
    assert 0 < learner.history[-1]["supcon"] < learner.history[0]["supcon"]
    assert learner.objective.contrast.queue_labels.isfinite().sum() == 64 * (scope == "memory")


def test_supcon_without_partners_is_warned_of(caplog):
    data = read(TRAIN)
    trainer("loss.supcon={}", train=data.with_labels(np.arange(len(data.rows)) / 1000)).fit()
    assert "no SupCon anchor had a partner" in caplog.text


def test_the_seed_decides_the_model():
    noisy = "model.noise=0.3", "model.dropout=0.2", "loss=listmle", "sampling.max_docs=8"
    first, again, other = (trainer(*noisy, f"train.seed={seed}").fit().network.head for seed in (1, 1, 2))
    assert first.equal(again) and not first.equal(other)


def test_bfloat16_learns_and_scores_in_float32():
    model = trainer("train.precision=bf16", "model.members=2").fit()
    scores = model.score(read(VALID))
    assert measure(model, read(VALID)).means["ndcg@10"] > 0.8 and len(set(scores)) > 0.99 * len(scores)


def test_warmup_then_decay():
    rates = [learning_rate(TrainConfig(lr=1, warmup_steps=4), step, 12) for step in range(13)]
    assert rates[:5] == [0.25, 0.5, 0.75, 1, 1] and rates[8::4] == pytest.approx([0.5, 0])


def test_the_optimizer_is_adamw_on_the_clipped_gradient():
    optimizer = trainer("train.clip_norm=0.5", "train.weight_decay=0.1").optimizer
    twin = torch.nn.Parameter(optimizer.weights.clone())
    peer = torch.optim.AdamW([twin], weight_decay=0.1)
    for step in range(3):
        twin.grad = optimizer.gradient.normal_(std=10.0**-step).clone()
        torch.testing.assert_close(optimizer.step(step), torch.nn.utils.clip_grad_norm_(twin, 0.5))
        peer.param_groups[0]["lr"] = optimizer.rate(step)
        peer.step()
    torch.testing.assert_close(optimizer.weights, twin.detach())


def test_it_stops_early_and_keeps_the_best_epoch():
    valid = read(VALID)
    reversed_labels = valid.with_labels(3 - valid.labels)
    learner = trainer("train.epochs=30", "train.patience=2", "train.lr=0.002", valid=reversed_labels)
    best = measure(learner.fit(), reversed_labels).means["ndcg@10"]
    assert len(learner.history) == learner.best_epoch + 2 < 30
    assert best == max(record["ndcg@10"] for record in learner.history) > learner.history[-1]["ndcg@10"]


def test_constant_scores_are_a_collapse(caplog):
    data = lists_of([[0, 1, 2]] * 20, np.arange(20).repeat(3)[:, None])
    learner = trainer(train=data, valid=data)
    learner.fit()
    assert learner.history[-1]["collapsed"] and "Collapse in epoch 1" in caplog.text


def test_defaults_follow_the_size_and_never_a_written_setting():
    def resolved(lists, *settings):
        return with_defaults(load_config(None, settings), lists_of([[0, 1]] * lists))

    small, large = resolved(100), resolved(20_000)
    assert small.model.noise > large.model.noise and small.train.batch_size < large.train.batch_size
    own = resolved(20_000, "model.hidden=[9]", "model.noise=0", "loss=listnet", "train.batch_size=7")
    assert (own.model.members, own.model.relative, own.model.noise, own.train.batch_size) == (1, False, 0, 7)
    assert (own.loss.target, large.loss.target) == ("softmax", "ndcg")


def test_a_column_that_only_memorises_is_muted():
    random = np.random.default_rng(0)

    def part(name):
        tag, x = random.integers(150, size=3000), random.normal(size=3000)
        label = x + 2 * random.normal(size=150)[tag] > 1
        frame = pd.DataFrame({"qid": np.arange(3000) // 10, "label": label, "x": x, "tag": tag})
        return write(name, frame.to_csv(index=False))

    train, other = (read(part(name), categorical=["tag"]) for name in ("a.csv", "b.csv"))
    assert trainer(train=train, valid=other).fit().network.embeddings.muted.all()
    assert not trainer(train=train, valid=train).fit().network.embeddings.muted.any()


def test_a_missing_gpu_is_an_input_error():
    with pytest.raises(InputError, match="finds no cuda:99"):
        trainer("train.device=cuda:99")
