"""Frozen text models: what they compute, how often, and what is refused."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from ltr import InputError, Ranker
from ltr.models.pretrained import frozen, source
from ltr.models.pretrained.network import Network, TextModel
from tests.examples import numbers_in, write
from tests.probes import fit, predict
from tests.tiny_transformers import TEXT, library_outputs, save, searches, sentence_files

ROWS = searches()
QUERIES = ["oak desk", "", "red " * 30, "blue lamp"]
TITLES = ["Steel glass CHAIR", "pine", "oak " * 40, ""]
SETTINGS = ["data.text=[query,title]", "data.split_group=null", "train.epochs=1", "model.members=1"]


def outputs(name, *texts):
    model = TextModel(**source.read_pretrained(name))
    unpooled = 0 if model.pools_prompt else model.prompt_tokens[1]
    return frozen.outputs_of(model, list(zip(*texts, strict=True)), unpooled, torch.device("cpu"))


@pytest.fixture
def texts_read(monkeypatch):
    """How many texts each call of a transformer had."""
    counts, forward = [], Network.forward
    monkeypatch.setattr(frozen, "memo", frozen._Memo())
    monkeypatch.setattr(Network, "forward", lambda *given: counts.append(len(given[1])) or forward(*given))
    return counts


@pytest.mark.parametrize(("family", "labels"), [("Bert", 1), ("Bert", 2), ("DistilBert", 1)])
def test_a_cross_encoder_gives_the_librarys_logit(family, labels):
    folder = save("model", True, family=family, labels=labels)
    logits = np.array(library_outputs(folder, QUERIES, TITLES))
    expected = logits[:, 0] if labels == 1 else logits[:, 1] - logits[:, 0]
    np.testing.assert_allclose(outputs(folder, QUERIES, TITLES)[:, 0], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("pooling", "expected"),
    [
        (None, lambda hidden: hidden.mean(0)),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda hidden: hidden[0]),
        ({"pooling_mode": ["max", "lasttoken"]}, lambda hidden: np.append(hidden.max(0), hidden[-1])),
        ({"pooling_mode_mean_sqrt_len_tokens": True}, lambda hidden: hidden.sum(0) / len(hidden) ** 0.5),
        ({"pooling_mode": "weightedmean"}, lambda each: np.average(each, 0, np.arange(len(each)) + 1)),
        ({"pooling_mode": "mean", "include_prompt": False}, lambda hidden: hidden[2:].mean(0)),
    ],
)
def test_a_sentence_encoder_pools_as_its_files_say(pooling, expected):
    folder = save("model", False, pooling and sentence_files(pooling, prompts={"document": "passage "}))
    wanted = [expected(hidden) for hidden in library_outputs(folder, TITLES[:3])]
    np.testing.assert_allclose(outputs(folder, TITLES[:3]), wanted, atol=1e-5)


def test_prompts_dense_layers_and_the_length_limit():
    files = sentence_files({}, "Dense", "Normalize", prompts={"query": "query ", "passage": "passage "})
    files["2_Dense/config.json"] = {"activation_function": "torch.nn.modules.activation.Tanh"}
    folder = save("model", False, files | {"sentence_bert_config.json": {"max_seq_length": 6}})
    save_file({"linear.weight": (weight := torch.randn(5, 16))}, "model/2_Dense/model.safetensors")
    rows = ROWS.assign(notes="red blue " + ROWS.title + " bench " * 9)
    ranker = fit(rows, data=TEXT | {"text": ["notes", "query", "title"]}, model={"pretrained": folder})
    pretrained = ranker.scorer_.encoder.featurizer.pretrained
    assert [each["texts"] for each in pretrained.onnx_metadata()["tokens"].values()] == [
        [{"prompt": "query ", "columns": ["query"]}],
        [{"prompt": "passage ", "columns": ["title", "notes"]}],
    ]
    vector = np.tanh(weight.numpy() @ library_outputs(folder, ["passage oak pine red"])[0].mean(0))
    actual = outputs(folder, ["passage oak pine red lamp lamp"])[0]
    np.testing.assert_allclose(actual, vector / np.linalg.norm(vector), atol=1e-5)


@pytest.mark.parametrize("is_cross_encoder", [True, False])
def test_frozen_outputs_are_features(is_cross_encoder):
    folder, rows = save("model", is_cross_encoder), searches(120)
    if is_cross_encoder:
        truth = outputs(folder, rows["query"], rows.title)[:, 0]
    else:
        vectors = [outputs(folder, texts) for texts in (rows["query"], rows.title)]
        truth = torch.cosine_similarity(*map(torch.from_numpy, vectors)).numpy()
    rows["label"] = rows.assign(truth=truth).groupby("qid").truth.rank() > 5
    results = [
        fit(rows[:540], data=TEXT, model=model, train={"epochs": 8}).score(rows[540:], "label", qid="qid")
        for model in ({"pretrained": folder}, {})
    ]
    assert results[0] > 0.9 and results[0] > results[1] + 0.1


def test_each_text_is_read_once_by_all_folds_and_trials(ltr, texts_read):
    ROWS.to_csv("a.csv", index=False)
    settings = [*SETTINGS, f"model.pretrained=[{save('cross', True)},{save('sentence', False)}]"]
    ltr("compare", "--data=a.csv", "--folds=3", "--seeds=2", set=settings)
    ltr("tune", "--data=a.csv", "--trials=2", set=settings)
    distinct = len(ROWS.drop_duplicates(["query", "title"])) + ROWS["query"].nunique() + ROWS.title.nunique()
    assert sum(texts_read) == distinct


def test_the_checkpoint_needs_no_other_file(ltr, texts_read):
    ROWS.to_csv("a.csv", index=False)
    save("project/cross", True)
    config = write("project/a.yaml", "model: {pretrained: cross}")
    ltr("train", "--data=a.csv", "--config", config, "--out=run", set=SETTINGS)
    expected = predict(Ranker.load("run"), ROWS)
    shutil.rmtree("project")
    frozen.memo.clear()
    ltr("predict", "--checkpoint=run", "--data=a.csv", "--out=scores.txt")
    np.testing.assert_allclose(numbers_in("scores.txt"), expected, atol=1e-5)
    ltr("train", "--data=a.csv", "--out=next", set=["train.init=run", "train.epochs=1"])
    ltr("train", "--out=run", "--resume")


def pickled(folder):
    torch.save(load_file(weights := Path(folder, "model.safetensors")), Path(folder, "pytorch_model.bin"))
    weights.unlink()


def edit(**changes):
    def change(folder):
        config = Path(folder, "config.json")
        config.write_text(json.dumps(json.loads(config.read_text()) | changes))
        write(f"{folder}/own.py", "raise SystemExit")

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pickled, "pickled weights are never opened"),
        (edit(model_type="own", auto_map={"AutoConfig": "own.Config"}), "own code is never run"),
        (edit(num_hidden_layers=3), "it lacks the weights"),
        (edit(id2label={0: "a", 1: "b", 2: "c"}), "3 classes"),
        (lambda folder: write(f"{folder}/model.safetensors", "cut"), "cannot read it"),
        (lambda folder: Path(folder, "tokenizer.json").unlink(), "no tokenizer.json"),
        (lambda folder: Path(folder, "config.json").unlink(), "no config.json"),
    ],
)
def test_a_model_that_cannot_be_used_is_refused(change, message):
    change(folder := save("model", True))
    with pytest.raises(InputError, match=f"model.pretrained: .*model: .*{message}"):
        fit(ROWS, data=TEXT, model={"pretrained": folder})


def test_a_config_cannot_ask_for_code():
    expected = outputs(folder := save("model", True), QUERIES, TITLES)
    edit(attn_implementation="someone/kernel", auto_map={"AutoModelForSequenceClassification": "own.Net"})(
        folder
    )
    np.testing.assert_array_equal(outputs(folder, QUERIES, TITLES), expected)


def test_without_a_network_or_text_there_is_one_error(monkeypatch):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    cross, sentence = save("cross", True), save("sentence", False)
    for rows, data, model, message in (
        (ROWS, TEXT, {"pretrained": "nobody/nothing"}, "not cached, and the Hub did not supply it"),
        (ROWS, TEXT, {"pretrained": "./a/b/c"}, "neither a folder nor a name"),
        (ROWS, {"features": "price"}, {"pretrained": cross}, "needs the documents' text"),
        (ROWS, TEXT | {"query_text": None}, {"pretrained": cross}, "needs the query's text"),
        (ROWS, TEXT, {"pretrained": sentence, "finetune": True}, "has none"),
        (ROWS, TEXT, {"finetune": True}, "model.finetune has no effect"),
    ):
        with pytest.raises(InputError, match=message):
            fit(rows, data=data, model=model)


def test_the_real_models_give_what_sentence_transformers_gives():
    """The expected values are those of sentence-transformers 6.3."""
    names = "cross-encoder/ms-marco-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L6-v2"
    try:
        [source.read_pretrained(name) for name in names]
    except InputError as error:
        if "the Hub" not in str(error):
            raise
        pytest.skip(str(error))
    query, titles = "oak desk", ["A writing table of solid oak", "Red glass lamp", "Café bench, " * 300]
    assert outputs(names[0], [query] * 3, titles)[:, 0] == pytest.approx(
        [-1.4847, -11.1624, -9.2316], abs=1e-3
    )
    assert outputs(names[1], titles) @ outputs(names[1], [query])[0] == pytest.approx(
        [0.71034, 0.27278, 0.11239], abs=1e-4
    )


def test_several_cores_give_the_same_outputs_and_keep_their_number():
    folder, rows = save("model", True), searches(100)
    alone = outputs(folder, rows["query"], rows.title)
    frozen.memo.clear()
    torch.set_num_threads(2)
    try:
        np.testing.assert_allclose(outputs(folder, rows["query"], rows.title), alone, atol=1e-5)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)
