"""Every layout gives the images and labels that were put into it."""

import gzip
import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from PIL import Image

from digitnet.data.loading import load_data, load_samples
from digitnet.errors import DigitnetError

TRAIN, TEST = slice(100), slice(100, None)


def assert_holds(split, classes, images, labels):
    """In any order."""
    assert split.images.dtype == np.uint8
    found = sorted(
        (image.tobytes(), classes[label]) for image, label in zip(split.images, split.labels, strict=True)
    )
    assert found == sorted((image.tobytes(), str(label)) for image, label in zip(images, labels, strict=True))


def assert_both_splits(dataset, digits):
    images, labels = digits
    assert dataset.shape == (28, 28)
    assert_holds(dataset.train, dataset.classes, images[TRAIN], labels[TRAIN])
    assert_holds(dataset.test, dataset.classes, images[TEST], labels[TEST])


def png(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG")
    return file.getvalue()


def write_pictures(folder, images, labels):
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        (folder / str(label) / f"图{number}.png").write_bytes(png(image))


def write_csv(path, images, labels):
    rows = images.reshape(len(images), -1)
    np.savetxt(path, rows if labels is None else np.c_[labels, rows], "%d", ",")


@pytest.mark.parametrize(("joint", "suffixes"), [("-", [""]), (".", [".gz"]), ("-", ["", ".gz"])])
def test_idx_from_its_root_or_from_either_file(folder, digits, idx_bytes, joint, suffixes):
    raw = folder / "MNIST" / "raw"
    raw.mkdir(parents=True)
    for split, rows in (("train", TRAIN), ("t10k", TEST)):
        for kind, values in zip((f"images{joint}idx3", f"labels{joint}idx1"), digits, strict=True):
            for suffix in suffixes:
                content = idx_bytes(values[rows].astype(np.uint8))
                (raw / f"{split}-{kind}-ubyte{suffix}").write_bytes(
                    gzip.compress(content) if suffix else content
                )
    for source in (
        folder,
        raw,
        *raw.glob("train*"),
        shutil.make_archive(folder.parent / "all", "zip", folder),
    ):
        assert_both_splits(load_data(source), digits)


def test_emnist_is_turned_upright(folder, digits, idx_bytes, model_of):
    images, labels = digits
    (folder / "emnist-digits-test-images-idx3-ubyte").write_bytes(idx_bytes(images.swapaxes(1, 2)))
    (folder / "emnist-digits-test-labels-idx1-ubyte").write_bytes(idx_bytes(labels))
    assert_holds(load_samples(folder, model_of()).split, "0123456789", images, labels)


@pytest.mark.parametrize("names", [("MNIST_{}_images", "MNIST_{}_labels"), ("X_{}", "y_{}"), ("{}X", "{}Y")])
def test_npy_pairs_with_floats_and_one_hot_labels(folder, digits, names):
    images, labels = digits
    for split, rows in (("train", TRAIN), ("test", TEST)):
        np.save(folder / names[0].format(split), np.asfortranarray(images[rows].reshape(-1, 784) / 256))
        np.save(folder / names[1].format(split), np.eye(10)[labels[rows]])
    for source in (folder, folder / f"{names[0].format('train')}.npy"):
        assert_both_splits(load_data(source), digits)


@pytest.mark.parametrize("name", ["衣服.npz", "test.npz", "labels.npz", "no suffix"])
def test_npz_under_any_name(folder, digits, name):
    images, labels = digits
    with (folder / name).open("wb") as file:
        np.savez_compressed(
            file, x_train=images[TRAIN], y_train=labels[TRAIN], X_test=images[TEST], Y_test=labels[TEST]
        )
    assert_both_splits(load_data(folder / name), digits)


def test_npz_files_for_each_split_or_each_array(folder, digits):
    images, labels = digits
    for split, rows in (("train", TRAIN), ("test", TEST)):
        np.savez(folder / f"{split}.npz", images=images[rows], labels=labels[rows], writers=labels[rows] * 0)
        np.savez(folder / f"bare-{split}.npz", images[rows], labels[rows])
        np.savez(folder / f"k-{split}-imgs.npz", images[rows])
        np.savez(folder / f"k-{split}-labels.npz", labels[rows])
    for name in ("train.npz", "bare-train.npz", "k-train-imgs.npz"):
        assert_both_splits(load_data(folder / name), digits)
    for name in ("train.npz", "test.npz", "k-train-imgs.npz", "k-test-imgs.npz"):
        (folder / name).rename(folder / f"other-{name}")
    with pytest.raises(DigitnetError, match="several sets"):
        load_data(folder)


def test_parquet_of_pictures_in_shards_and_of_pixels(folder, digits):
    images, labels = digits
    names = json.dumps({"info": {"features": {"label": {"names": list("9876543210")}}}})
    shards = {
        "train-00000-of-00002": slice(40),
        "train-00001-of-00002": slice(40, 100),
        "test-00000-of-00001": TEST,
    }
    (folder / "data").mkdir()
    for name, rows in shards.items():
        pictures = [{"bytes": png(image), "path": None} for image in images[rows]]
        table = pa.table({"image": pictures, "label": 9 - labels[rows]}, metadata={"huggingface": names})
        pyarrow.parquet.write_table(table, folder / "data" / f"{name}.parquet")
    assert_both_splits(load_data(folder), digits)
    pixels = images.reshape(-1, 784)
    wide = {f"p{column}": values / 255 for column, values in enumerate(pixels.T)}
    for columns in (wide, {"pixels": pixels.tolist()}):
        table = pa.table(columns | {"class": labels.astype(str)})
        pyarrow.parquet.write_table(table[TRAIN], folder / "a.parquet")
        pyarrow.parquet.write_table(table[TEST], folder / "b.parquet")
        assert_both_splits(load_data(folder / "a.parquet", test_data=folder / "b.parquet"), digits)


def test_folders_of_pictures_with_clutter_and_zipped(folder, digits):
    images, labels = digits
    write_pictures(folder / "train", 255 - images[TRAIN], labels[TRAIN])
    write_pictures(folder / "test", images[TEST], labels[TEST])
    for clutter in (".DS_Store", "train/3/Thumbs.db", "train/3/._图1.png", "README.txt"):
        (folder / clutter).write_bytes(b"\0\1")
    archive = shutil.make_archive(folder.parent / "图片", "zip", folder.parent, folder.name)
    for source in (folder, folder / "train", archive):
        assert_both_splits(load_data(source), digits)


def test_a_damaged_picture_is_named(folder, digits):
    write_pictures(folder / "set", *digits)
    (folder / "set" / "7" / "图0.png").write_bytes(png(digits[0][0])[:60])
    for source in (folder / "set", shutil.make_archive(folder / "set", "zip", folder / "set")):
        with pytest.raises(DigitnetError, match=r"图0\.png"):
            load_data(source)


def test_a_flat_folder_keeps_its_order_and_finds_its_table_of_labels(folder, digits, model_of):
    images, labels = digits
    for number in range(12):
        (folder / f"{number}.png").write_bytes(png(images[number]))
    samples = load_samples(folder, model_of())
    assert samples.names == tuple(f"{number}.png" for number in range(12))
    assert samples.split.labels is None
    with pytest.raises(DigitnetError, match="--labels"):
        load_data(folder)
    rows = [f"{number}.png,{labels[number]}\n" for number in reversed(range(12))]
    (folder / "labels.csv").write_text("file,digit\n" + "".join(rows))
    assert load_samples(folder, model_of()).split.labels.tolist() == labels[:12].tolist()


def test_class_names_are_kept_and_never_shifted(folder, digits, model_of):
    images, labels = digits
    write_pictures(folder, images, np.array(list("零一二三四五六七八九"))[labels])
    assert set(load_data(folder).classes) == set("零一二三四五六七八九")
    assert load_data((images, labels + 1)).classes == tuple(str(number) for number in range(1, 11))
    with pytest.raises(DigitnetError, match="lack: 10"):
        load_samples((images, labels + 1), model_of())
    assert load_data((images, labels + 1), model=model_of()).classes == (*"0123456789", "10")


def test_kaggles_unlabelled_test_file_is_not_a_test_split(folder, digits, model_of):
    images, labels = digits
    write_csv(folder / "train.csv", images[TRAIN], labels[TRAIN])
    write_csv(folder / "test.csv", images[TEST], None)
    (folder / "sample_submission.csv").write_text("ImageId,Label\n1,0\n")
    dataset = load_data(folder, labels="first")
    assert (len(dataset.train), len(dataset.test)) == (90, 10)
    assert "held out" in dataset.notes[-1]
    assert np.array_equal(load_samples(folder, model_of()).split.images, images[TEST].reshape(-1, 784))


def test_labels_and_test_data_named_outright(folder, digits):
    images, labels = digits
    np.save(folder / "a.npy", images[TRAIN])
    (folder / "b.txt").write_text("\n".join(map(str, labels[TRAIN])))
    write_csv(folder / "c.csv", images[TEST], labels[TEST])
    assert_both_splits(
        load_data(folder / "a.npy", labels=str(folder / "b.txt"), test_data=folder / "c.csv"), digits
    )
    with pytest.raises(DigitnetError, match="100 samples but 120 labels"):
        load_data(folder / "a.npy", labels=labels)


def test_the_held_out_tenth_is_stratified_and_leaves_every_class_to_learn(digits):
    labels = np.r_[np.zeros(79, int), np.ones(40, int), 2]
    dataset = load_data((digits[0], labels))
    assert np.bincount(dataset.test.labels).tolist() == [8, 4]
    assert np.bincount(dataset.train.labels).tolist() == [71, 36, 1]
    assert not {*map(bytes, dataset.train.images)} & {*map(bytes, dataset.test.images)}


def test_a_file_and_an_array_hold_out_the_same_rows_and_the_array_is_unharmed(folder, digits):
    images, labels = np.tile(digits[0], (8, 1, 1)), np.tile(digits[1], 8)
    np.savez(folder / "a.npz", images, labels)
    from_file, from_array = load_data(folder / "a.npz"), load_data((images, labels))
    for name in ("train", "test"):
        ours, theirs = getattr(from_file, name), getattr(from_array, name)
        assert np.array_equal(np.c_[ours.labels, ours.images], np.c_[theirs.labels, theirs.images])
    assert np.array_equal(images[-120:], digits[0])


def test_python_objects(digits):
    pandas, torch = pytest.importorskip("pandas"), pytest.importorskip("torch")
    images, labels = digits

    class Stored(torch.utils.data.Dataset):
        def __init__(self, data, targets, transform):
            self.data, self.targets, self.transform = data, targets, transform

        def __len__(self):
            return len(self.data)

        def __getitem__(self, row):
            return self.transform(self.data[row]), int(self.targets[row])

    def tensors(x, y):
        return torch.tensor(x)[:, None] / 255, torch.tensor(y)

    forms = (
        lambda x, y: (x.reshape(-1, 784).tolist(), y.tolist()),
        lambda x, y: ([Image.fromarray(image) for image in x], y.astype(str)),
        lambda x, y: {"data": x, "target": y},
        lambda x, y: pandas.DataFrame(x.reshape(-1, 784)).assign(Label=y),
        lambda x, y: (pandas.DataFrame(x.reshape(-1, 784)), pandas.Series(y).astype(str).astype("category")),
        tensors,
        lambda x, y: torch.utils.data.DataLoader(torch.utils.data.TensorDataset(*tensors(x, y))),
        lambda x, y: Stored(torch.tensor(x), y, lambda image: (image[None] / 255 - 0.1307) / 0.3081),
        lambda x, y: Stored(x.swapaxes(1, 2), y, lambda image: Image.fromarray(image.T)),
    )
    for form in forms:
        dataset = load_data(form(images[TRAIN], labels[TRAIN]), test_data=form(images[TEST], labels[TEST]))
        assert_both_splits(dataset, digits)
    assert_both_splits(load_data(((images[TRAIN], labels[TRAIN]), (images[TEST], labels[TEST]))), digits)


def test_mnist_loads_without_the_readers():
    script = (
        "import sys; from digitnet.data.loading import load_data; load_data('mnist'); print(*sys.modules)"
    )
    modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert not {"pyarrow", "cv2", "PIL", "pooch", "digitnet.data.pipeline"} & set(modules.split())


def test_a_lone_folder_is_a_class_only_where_that_makes_sense(folder, digits, model_of):
    write_pictures(folder / "a", digits[0][:5], "77777")
    write_pictures(folder / "b", digits[0][:5], ["加号"] * 5)
    assert load_samples(folder / "a", model_of()).split.labels.tolist() == [7] * 5
    assert load_samples(folder / "b", model_of()).split.labels is None
    assert load_data(folder / "b", model=model_of()).classes[10:] == ("加号",)


def test_an_archives_own_labels_come_before_a_neighbours(folder, digits, model_of):
    images, labels = digits
    np.savez(folder / "data.npz", images=images, labels=labels)
    np.save(folder / "labels.npy", labels[::-1])
    assert np.array_equal(load_samples(folder / "data.npz", model_of()).split.labels, labels)
