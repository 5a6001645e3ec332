"""Each sample gets its own label, from the file that was named."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import digitnet
from digitnet.data.loading import load_data, load_samples
from digitnet.errors import DigitnetError


def frame(digits, rows=slice(None)):
    return pd.DataFrame(digits[0][rows].reshape(-1, 784)).add_prefix("pixel").assign(label=digits[1][rows])


def save(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path)


@pytest.mark.parametrize("key", ["img{}", "img{}.png", "pictures/img{}.png", ".\\IMG{}.PNG", "{}", "{:05}"])
@pytest.mark.parametrize("titles", [["id", "label"], ["图片", "答案"], False])
def test_pictures_are_joined_to_their_labels_by_key(folder, digits, model_of, key, titles):
    images, labels = digits
    for number in range(24):
        save(images[number], folder / f"img{number}.png")
    order = np.random.default_rng(0).permutation(24)
    table = pd.DataFrame({"key": [key.format(number) for number in order], "label": labels[order]})
    table.to_csv(folder / "labels.csv", index=False, header=titles)
    assert load_samples(folder, model_of()).split.labels.tolist() == labels[:24].tolist()


@pytest.mark.parametrize("title", ["id", None])
def test_rows_are_joined_to_their_labels_by_key(folder, digits, model_of, title):
    table = frame(digits)
    table.drop(columns="label").to_csv(folder / "train_x.csv", index_label=title)
    table[["label"]].sort_values("label").to_csv(folder / "train_y.csv", index_label=title)
    assert load_samples(folder, model_of()).split.labels.tolist() == digits[1].tolist()
    table[["label"]][1:].to_csv(folder / "train_y.csv", index_label=title)
    with pytest.raises(DigitnetError, match="one label for 0"):
        load_data(folder)


def test_keys_out_of_order_are_not_ignored_where_the_samples_have_none(folder, digits):
    np.save(folder / "images.npy", digits[0])
    frame(digits)[["label"]].sort_values("label").to_csv(folder / "labels.csv", index_label="id")
    with pytest.raises(DigitnetError, match="out of order"):
        load_data(folder)


def test_data_frames_are_joined_by_key_and_never_by_a_doubtful_index(digits, model_of):
    table = frame(digits).assign(id=range(120))
    samples, shuffled = table.drop(columns="label"), table.sample(frac=1, random_state=0)
    labels = shuffled[["id", "label"]].reset_index(drop=True)
    assert load_samples((samples, labels), model_of()).split.labels.tolist() == digits[1].tolist()
    with pytest.raises(DigitnetError, match="two orders"):
        load_data((samples, shuffled["label"]))
    with pytest.raises(DigitnetError, match="two orders"):
        load_data(samples, labels=shuffled["label"])


def test_the_named_file_is_the_one_that_is_read(folder, digits, model_of):
    images, labels = digits
    np.savez(folder / "data.npz", images=images[:20], labels=labels[:20])
    np.savez(folder / "images_labels.npz", images=images[20:], labels=labels[20:])
    frame(digits, slice(30)).to_csv(folder / "train.csv", index=False)
    frame(digits, slice(30, 70)).to_csv(folder / "train_labels.csv", index=False)
    sizes = {"data.npz": 20, "images_labels.npz": 100, "train.csv": 30, "train_labels.csv": 40}
    assert {name: len(load_samples(folder / name, model_of()).split) for name in sizes} == sizes


def test_two_files_for_one_split_are_both_named(folder, digits):
    for name in ("train.csv", "training_data.csv"):
        frame(digits, slice(60)).to_csv(folder / name, index=False)
    with pytest.raises(DigitnetError, match=r"train\.csv and training_data\.csv"):
        load_data(folder)


def test_the_test_file_may_differ_in_its_count(folder, digits):
    frame(digits, slice(100)).to_csv(folder / "digits_train_100.csv", index=False)
    frame(digits, slice(100, 107)).to_csv(folder / "digits_test_7.csv", index=False)
    assert len(load_data(folder / "digits_train_100.csv").test) == len(load_data(folder).test) == 7


@pytest.mark.parametrize("layout", ["{writer}/{label}", "{label}/{writer}"])
def test_writers_are_not_taken_for_classes(folder, digits, layout):
    for number, (image, label) in enumerate(zip(*digits, strict=True)):
        save(
            image, folder / "digits" / layout.format(writer="abc"[number % 3], label=label) / f"{number}.png"
        )
    assert load_data(folder / "digits").classes == tuple("0123456789")
    for path in sorted((folder / "digits").rglob("9"), reverse=True):
        path.rename(path.with_name("nine"))
    with pytest.raises(DigitnetError, match="--labels first or --labels last"):
        load_data(folder / "digits")
    assert (
        len(load_data(folder / "digits", labels="last" if layout.endswith("l}") else "first").classes) == 10
    )


def test_file_names_give_labels_but_serial_numbers_do_not(folder, digits, model_of):
    images, labels = digits
    for number in range(40):
        save(images[number], folder / "named" / f"{labels[number]}-{number}.png")
        save(images[number], folder / "serial" / f"{number}_{labels[number]}.png")
        save(images[number], folder / "camera" / f"IMG_{number}.png")
    assert sorted(load_samples(folder / "named", model_of()).split.labels) == sorted(labels[:40])
    assert all(load_samples(folder / name, model_of()).split.labels is None for name in ("serial", "camera"))
    assert (
        load_samples(folder / "serial", model_of(), labels="last").split.labels.tolist()
        == labels[:40].tolist()
    )


def test_the_sheet_of_samples_does_not_spoil_its_folder(command, digits, tmp_path):
    for number, (image, label) in enumerate(zip(*digits, strict=True)):
        save(image, tmp_path / str(label) / f"{number}.png")
    command("data", ".")
    shutil.copy(tmp_path / "7" / "0.png", tmp_path / "cover.png")
    dataset = load_data(".")
    assert len(dataset.train) + len(dataset.test) == 120
    assert all(any(name in note for note in dataset.notes) for name in ("samples.png", "cover.png"))


def test_any_class_name_survives_a_folder(folder, digits):
    names = ["T-shirt/top", "o", "O", "con", "50%", ".", "七"]
    for name, image in zip(names, digits[0], strict=False):
        digitnet.save_drawing(image, name, folder)
    assert len({path.name.casefold() for path in folder.iterdir()}) == len(names)
    assert set(load_data(folder).classes) == set(names)


def test_emnist_is_upright_inside_a_subset(digits, model_of):
    from torch.utils.data import Subset

    class EMNIST:
        data, targets = digits[0].swapaxes(1, 2), digits[1]

        def __len__(self):
            return len(self.data)

        def __getitem__(self, row):
            return self.data[row][None] / 255, int(self.targets[row])

    for source in (EMNIST(), Subset(EMNIST(), range(120))):
        assert np.array_equal(load_samples(source, model_of()).split.images, digits[0].reshape(-1, 784))
