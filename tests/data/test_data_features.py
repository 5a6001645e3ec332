"""Tables of features, which are neither pixels nor bytes."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import load_diabetes, load_digits, load_iris, load_wine, make_classification

import digitnet
from digitnet.errors import DigitnetError
from digitnet.network.input_format import FeatureFormat


@pytest.fixture(scope="module")
def wine():
    table = load_wine(as_frame=True).frame
    return table.assign(made=1.7e9 + table["alcohol"])  # float32 would lose this column


@pytest.fixture(scope="module")
def model(wine):
    return digitnet.train("quick", wine, verbose=False)


def test_a_table_trains_and_is_scored_on_its_held_out_rows(command, wine):
    wine.sample(frac=1, random_state=0).to_csv("wine.csv", index_label="id")
    trained = json.loads(command("train", "quick", "--data", "wine.csv", "--json").stdout)
    scored = json.loads(command("eval", "quick.safetensors", "--data", "wine.csv", "--json").stdout)
    assert trained["test_accuracy"] == scored["accuracy"] > 0.88
    assert digitnet.load("quick.safetensors").input_format.names == tuple(wine.columns.drop("target"))


def test_columns_are_matched_by_name(model, wine, folder):
    features = wine.drop(columns="target")
    expected = model.outputs(features.to_numpy())
    shuffled = wine[wine.columns[::-1]].assign(cellar="east")
    shuffled.to_csv(folder / "a.csv")
    for source in (features, shuffled, folder / "a.csv"):
        np.testing.assert_allclose(model.outputs(source), expected, atol=1e-4)
    np.testing.assert_allclose(
        model.to_torch()(torch.tensor(features.to_numpy())).detach(), expected, atol=1e-3
    )
    np.testing.assert_allclose(model.outputs(features.iloc[0][::-1]), expected[:1], atol=1e-4)
    with pytest.raises(DigitnetError, match="lacks columns that the model needs: ash"):
        model.predict(wine.drop(columns="ash"))


def test_a_data_sets_own_rows_are_not_scaled_twice(model, wine):
    test = digitnet.load_data(wine).test
    assert np.mean(model.predict(test.images) == test.labels) == model.history.test_accuracy


@pytest.mark.parametrize(("delimiter", "group", "mark"), [(",", ",", "."), (";", ".", ","), ("\t", " ", ",")])
def test_grouped_thousands_are_read_as_written(folder, delimiter, group, mark):
    values = np.c_[np.arange(40) * 77 + 500, np.arange(40) * 300.25]
    rows = [[f"{a:,.0f}", f"{b:,.2f}", str(n % 2)] for n, (a, b) in enumerate(values)]
    rows = [[f'"{cell}"'.translate({ord(","): group, ord("."): mark}) for cell in row] for row in rows]
    (folder / "a.csv").write_text("\n".join(map(delimiter.join, [["count", "price", "label"], *rows])))
    assert np.array_equal(digitnet.load_data(folder / "a.csv").train.images, values)


def test_accountants_negatives_and_accents_are_read_as_written(folder):
    rows = "size,change,class\n" + "1,(1.5),Geë Rîvé-Muçrîmé\n2,2.5-,white\n3,4,red\n4,5,red\n" * 2
    (folder / "a.csv").write_text(rows, "utf-8")
    dataset = digitnet.load_data(folder / "a.csv")
    assert dataset.train.images[:3, 1].tolist() == [-1.5, -2.5, 4]
    assert dataset.classes == ("Geë Rîvé-Muçrîmé", "red", "white")


def test_an_empty_column_of_labels_is_not_replaced_by_their_keys(folder):
    (folder / "labels.csv").write_text("file,label\n" + "".join(f"{n}.png,\n" for n in range(9)))
    with pytest.raises(DigitnetError, match="holds no labels"):
        digitnet.load_data(np.eye(9), labels=folder / "labels.csv")


def test_a_quantity_is_not_taken_for_classes():
    with pytest.raises(DigitnetError, match=r"continuous.*DenseRegressor"):
        digitnet.load_data(load_diabetes(as_frame=True).frame)


@pytest.mark.parametrize("width", [4, 16, 25, 64, 100])
def test_a_square_number_of_features_is_not_an_image(width):
    dataset = digitnet.load_data(make_classification(200, width, random_state=0))
    assert isinstance(dataset.input_format, FeatureFormat)


def test_coordinates_and_truth_values_are_features(folder):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"wet": random.random(99) > 0.5, "x": random.random(99), "y": random.random(99)})
    table.assign(target=np.arange(99) % 2).to_csv(folder / "a.csv", index=False)
    assert digitnet.load_data(folder / "a.csv").input_format.names == ("wet", "x", "y")
    assert digitnet.load_data(table[["x", "y"]].assign(kind=np.arange(99) % 2)).classes == ("0", "1")


def test_flat_images_are_not_features():
    assert digitnet.load_data(load_digits(return_X_y=True)).shape == (8, 8)


def test_the_label_is_found_or_asked_for(folder):
    iris = load_iris(as_frame=True).frame.rename(columns={"target": "kind"})
    assert digitnet.load_data(iris).input_format.label == "kind"
    iris.assign(kind=iris["kind"].map("abc".__getitem__)).to_csv(
        folder / "iris.data", header=False, index=False
    )
    assert digitnet.load_data(folder / "iris.data").classes == ("a", "b", "c")
    houses = pd.DataFrame(
        {"area": np.arange(40) * 2.5, "city": ["a", "b"] * 20, "price": np.arange(40) * 7.5}
    )
    with pytest.raises(DigitnetError, match="'city', column 'price'"):
        digitnet.load_data(houses)
    iris.insert(0, "garden", ["east", "west"] * 75)
    with pytest.raises(DigitnetError, match="'garden', column 'kind'"):
        digitnet.load_data(iris)
    assert any("garden" in note for note in digitnet.load_data(iris, labels="kind").notes)
