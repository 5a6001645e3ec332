"""No figure flatters a model."""

import json
import tracemalloc

import numpy as np
import pytest

import digitnet


@pytest.fixture
def own(mnist):
    rows = mnist.test.take(slice(300))
    return rows.images, rows.labels


def test_samples_that_were_learnt_are_left_out_or_named(command, own):
    np.savetxt("own.csv", np.c_[own[1], own[0]], "%d", ",")
    trained = json.loads(command("train", "basic", "--data", "own.csv", "--epochs", 30, "--json").stdout)
    words = "eval", "basic.safetensors", "--data", "own.csv"
    held_out, everything = (
        json.loads(command(*words, "--json", *more).stdout) for more in ((), ["--include-training"])
    )
    assert (held_out["accuracy"], held_out["count"]) == (trained["test_accuracy"], 30)
    assert (held_out["on_training_data"], everything["on_training_data"], everything["count"]) == (
        False,
        True,
        300,
    )
    assert "training samples" in command(*words, "--include-training").stdout

    model = digitnet.load("basic.safetensors")
    assert model.evaluate(own[0][::-1] / 255, own[1][::-1]).accuracy == trained["test_accuracy"]
    assert "training_accuracy" in repr(model.evaluate(digitnet.load_data("own.csv").train))


def test_a_model_of_mnist_knows_its_training_images_in_any_file(basic_model, mnist, own):
    assert basic_model.evaluate(mnist.train.images[-50:], mnist.train.labels[-50:]).on_training_data
    assert not basic_model.evaluate(own).on_training_data


def test_a_split_of_other_classes_is_scored_by_their_names(basic_model, mnist):
    rows = np.isin(mnist.test.labels, (7, 9))
    dataset = digitnet.load_data((mnist.test.images[rows], mnist.test.labels[rows]))
    result = basic_model.evaluate(dataset.test)
    assert result.accuracy > 0.8 and set(result.labels) == {7, 9}
    with pytest.raises(digitnet.DigitnetError, match="takes no labels"):
        basic_model.evaluate(mnist.test, mnist.test.labels[::-1])
    with pytest.raises(digitnet.DigitnetError, match="takes no test_data"):
        digitnet.train("basic", dataset, test_data="mnist")


def test_a_test_split_that_repeats_the_training_split_is_called_that(own):
    part = digitnet.train("basic", own, test_data=(own[0][250:], own[1][250:]), train_rows=280, verbose=False)
    assert (part.history.test_count, part.history.test_on_training_data) == (20, False)
    assert digitnet.train("basic", own, test_data=own, epochs=1, verbose=False).history.test_on_training_data


def test_copies_stay_on_one_side_and_add_no_certainty(own, basic_model):
    dataset = digitnet.load_data((np.tile(own[0], (3, 1)), np.tile(own[1], 3)))
    assert len(dataset.test) == 90 and not {*map(bytes, dataset.train.images)} & {
        *map(bytes, dataset.test.images)
    }
    assert basic_model.evaluate(dataset).interval == pytest.approx(
        basic_model.evaluate(dataset.test.take(slice(30))).interval
    )


def test_a_few_drawings_are_all_learnt_and_give_no_figure(basic_model, own, capsys):
    tuned = digitnet.train(data=(own[0][:4], own[1][:4]), from_model=basic_model, train_rows=200, epochs=1)
    assert tuned.history.test_accuracy is None and "too few" in capsys.readouterr().err
    assert tuned.predictions(own[0][:8]).learnt.tolist() == [True] * 4 + [False] * 4


def test_fine_tuning_does_not_forget_classes_in_silence(own):
    images, names = own[0].reshape(-1, 28, 28)[:, ::2, ::2], np.array(list("abcdefghij"))[own[1]]
    model = digitnet.train("basic", (images, names), epochs=1, verbose=False)
    with pytest.raises(digitnet.DigitnetError, match="no samples of c, d, e"):
        digitnet.train(data=(images[own[1] < 2], names[own[1] < 2]), from_model=model)


def test_the_epochs_that_are_announced_are_those_that_run(own, capsys):
    digitnet.train("quick", own, epochs=2, hidden=(8,))
    (adapted,) = (line for line in capsys.readouterr().err.splitlines() if line.startswith("Adapted"))
    assert "--epochs" not in adapted and "--batch-size" in adapted


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"hidden": (30,) * 6, "activation": "sigmoid", "optimizer": "sgd"}, "gradient vanishes"),
        ({"learning_rate": 100}, "too high"),
        ({"learning_rate": 1e-8}, "higher learning rate"),
        ({}, None),
    ],
)
def test_a_run_that_ends_at_chance_says_why(small_mnist, capsys, changes, cause):
    digitnet.train("basic", small_mnist, epochs=5, **changes)
    told = capsys.readouterr().err
    assert ("no better than" in told) == bool(cause) and (cause or "") in told


def test_ten_thousand_classes_are_scored_in_little_memory():
    data = np.random.default_rng(0).random((12_000, 8), np.float32), np.arange(12_000) % 10_000
    model = digitnet.train("basic", data, hidden=(4,), epochs=1, train_rows=64, verbose=False)
    tracemalloc.start()
    result = model.evaluate(data[0][:3000], data[1][:3000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(result.recall) == 10_000 and peak < 3000 * 10_000 * 4
