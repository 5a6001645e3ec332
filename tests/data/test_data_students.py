"""Data as students have it: from Kaggle, UCI, Hugging Face and Chinese Excel."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from digitnet.data.loading import load_data, load_samples
from digitnet.errors import DigitnetError

KINDS = np.arange(120) // 40


def features(width):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(120, width)).round(3))


def named(width=3):
    return features(width).set_axis(["long", "wide", "deep"][:width], axis=1)


def save_pictures(folder, images, names):
    for image, name in zip(images, names, strict=False):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / name)


@pytest.mark.parametrize(
    "table",
    [named().assign(category=np.arange(120) % 7), features(16).assign(last=np.arange(120) % 7).to_numpy()],
    ids=["a label's title", "one more than a square"],
)
def test_labels_that_come_with_a_data_frame_are_the_labels(table):
    assert load_data((pd.DataFrame(table), KINDS)).classes == ("0", "1", "2")


@pytest.mark.parametrize("width", [2, 15, 16, 17, 24])
@pytest.mark.parametrize("header", [False, True])
def test_any_number_of_features_is_kept_whole(folder, width, header):
    table = pd.DataFrame(np.c_[features(width), KINDS])
    table.to_csv(folder / "a.csv", index=False, header=header)
    dataset = load_data(folder / "a.csv")
    assert (dataset.shape, len(dataset.train) + len(dataset.test)) == ((width,), 120)
    assert load_data((table, KINDS % 2)).shape == (width + 1,)


@pytest.mark.parametrize(
    ("title", "step"), [("PassengerId", 1), ("CustomerID", 7), ("样本编号", 3), ("Nr", 1)]
)
def test_a_key_cannot_give_away_sorted_labels(title, step):
    table = named().assign(label=KINDS)
    table.insert(0, title, np.arange(120) * step + 1)
    assert load_data(table).input_format.names == ("long", "wide", "deep")


def test_a_feature_may_look_a_little_like_a_key():
    table = pd.DataFrame({"year": np.arange(1900, 2020), "acid": np.arange(120) / 7, "city_id": KINDS})
    assert load_data(table.assign(label=KINDS)).input_format.names == ("year", "acid", "city_id")


@pytest.mark.parametrize("remarks", [["lab"] * 120, ["checked", "odd"] + [""] * 118])
def test_a_column_of_remarks_is_not_the_label(remarks):
    assert load_data(named().assign(kind=KINDS, remark=remarks)).input_format.label == "kind"


def test_a_question_mark_is_a_missing_value(folder):
    table = named().astype(object).assign(label=KINDS)
    table.iloc[::4, 1] = "?"
    table.to_csv(folder / "a.csv", index=False)
    with pytest.raises(DigitnetError, match="line 2, column 'wide'"):
        load_data(folder / "a.csv")


def test_a_few_untitled_rows_have_their_label_where_training_had_it(folder, model_of):
    rows = np.c_[KINDS, features(2), np.arange(120) % 40]
    np.savetxt(folder / "all.data", rows, "%g", ",")
    model = model_of(load_data(folder / "all.data"))
    for count in (1, 3):
        np.savetxt(folder / "few.data", rows[:count], "%g", ",")
        assert np.array_equal(load_samples(folder / "few.data", model).split.images, rows[:count, 1:])


def test_a_first_row_that_counts_is_kept_or_named(folder):
    rest = "5,3,1,0\n6,3,5,1\n7,2,2,1\n"
    (folder / "a.csv").write_text("1,2,3,4\n" + rest)
    assert len(load_data(folder / "a.csv", labels="last").train) == 4
    (folder / "a.csv").write_text("0,1,2,3\n" + rest)
    assert any("Line 1" in note for note in load_data(folder / "a.csv", labels="last").notes)


def test_a_spectrum_is_not_an_image():
    assert load_data((features(64).to_numpy().cumsum(axis=1), KINDS)).shape == (64,)


def test_chinese_names_pair_up_and_a_few_chinese_words_are_enough(folder):
    table = named(1).assign(label=np.array(["猫", "狗"])[np.arange(120) % 2])
    table[:100].to_csv(folder / "宠物训练集.csv", index=False, encoding="gbk")
    table[100:].to_csv(folder / "宠物测试集.csv", index=False, encoding="gbk")
    dataset = load_data(folder / "宠物训练集.csv")
    assert (set(dataset.classes), len(dataset.test)) == ({"猫", "狗"}, 20)


def test_the_first_chinese_word_may_come_late(folder, monkeypatch):
    monkeypatch.setattr("digitnet.data.decode.text._HEAD_BYTES", 200)
    named().assign(label=["cat"] * 100 + ["小狗"] * 20).to_csv(folder / "a.csv", encoding="gbk")
    assert load_data(folder / "a.csv").classes == ("cat", "小狗")


@pytest.mark.parametrize(("inside", "table"), [("", "metadata.csv"), ("train/", "train.csv")])
def test_a_table_of_labels_is_known_by_its_header(folder, digits, inside, table):
    names = [f"writer{number % 3}_{number}.png" for number in range(20)]
    save_pictures(folder / inside, digits[0], names)
    pd.DataFrame({"file": names, "label": digits[1][:20]}).to_csv(folder / table, index=False)
    assert set(load_data(folder).classes) == set(map(str, digits[1][:20]))


def test_a_models_own_answers_are_not_labels(command, basic_model, folder, digits):
    save_pictures(folder, digits[0], [f"{number}.png" for number in range(12)])
    command("predict", basic_model.path, folder, "--out", folder / "answers.csv")
    assert basic_model.predictions(folder).labels is None


def test_a_date_is_not_a_label(folder, digits):
    save_pictures(folder, digits[0], [f"2024010{number % 2}_{number}.png" for number in range(8)])
    with pytest.raises(DigitnetError, match="No labels"):
        load_data(folder)


def test_validation_stands_in_for_a_test_split_with_no_labels(digits):
    images, labels = digits
    arrays = {"x_train": images, "y_train": labels, "x_val": images[:7], "y_val": labels[:7]}
    assert len(load_data(arrays | {"x_test": images[:20]}).test) == 7


def test_rows_as_hugging_face_and_nielsen_give_them(digits):
    images, labels = digits
    expected = load_data(digits).train
    for rows in (
        [{"img": Image.fromarray(image), "label": label} for image, label in zip(*digits, strict=True)],
        list(zip(images.reshape(-1, 784, 1) / 255, np.eye(10)[labels][..., None], strict=True)),
    ):
        found = load_data(rows).train
        assert np.array_equal(found.images, expected.images) and np.array_equal(found.labels, expected.labels)
    records = named().assign(label=KINDS).to_dict("records")
    assert load_data(records).input_format.names == ("long", "wide", "deep")
