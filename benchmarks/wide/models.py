"""Training a network of images, and all that is done with the model."""

import runpy
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

import digitnet
from benchmarks.peers.by_hand import ByHand
from benchmarks.wide.cases import Case, Work, make_data

TRAINING = "torch._dynamo"  # making any optimiser imports it
REPORTING = "torch, sklearn.calibration, matplotlib.figure"
NETWORK = """
from torch import nn

def network():
    return nn.Sequential(
        nn.Flatten(), nn.Unflatten(1, (1, {side}, {side})), nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(),
        nn.MaxPool2d(4), nn.Flatten(), nn.Linear(8 * ({side} // 4) ** 2, {classes}),
    )
"""


def works(case: Case) -> Iterator[Work]:
    images, labels = make_data(case)
    np.savez("data.npz", images=images, labels=labels)
    np.savez("test.npz", images=images[1:], labels=labels[1:])
    data = digitnet.load_data("data.npz")
    recipe = digitnet.RECIPES["basic"].replace(hidden=case.hidden, batchnorm=len(case.hidden) > 1, epochs=1)
    Path("recipe.toml").write_text(recipe.to_toml())
    model = digitnet.train(recipe, data, epochs=50_000 // case.rows + 1, out="model", verbose=False)
    peer, few = ByHand(model, images, labels), images[:1000]
    torch.save(dict(peer.network.state_dict()), "plain.pt")
    Path("network.py").write_text(NETWORK.format(side=case.side, classes=case.classes))

    def train(name: str, **changes: object) -> Work:
        changed = recipe.replace(**changes)
        flags = " ".join(changed.flags_from(recipe))
        return Work(
            name,
            lambda: digitnet.train(changed, data, verbose=False),
            lambda: peer.train(changed, data),
            f"train recipe.toml --data data.npz --out trained {flags}",
            TRAINING,
        )

    yield Work("`load_data`", lambda: digitnet.load_data("data.npz"), lambda: peer.load_data("data.npz"))
    yield Work(
        "`summarise_data`; `data`",
        lambda: digitnet.summarise_data("data.npz"),
        lambda: peer.summarise("data.npz"),
        "data data.npz",
        "pandas",
    )
    yield train("`train`, an epoch")
    yield train("`train`, batch 1, 1,000 rows", batch_size=1, train_rows=1000, batchnorm=False)
    yield train("`train`, full batch", batch_size=0)
    own, own_flags = recipe.replace(train_rows=5000), "--train-rows 5000 --network network.py:network"
    network = runpy.run_path("network.py")["network"]
    yield Work(
        "`train`, your own convolutions, 5,000 rows",
        lambda: digitnet.train(own, data, network=network, verbose=False),
        lambda: peer.train(own, data, network()),
        f"train recipe.toml --data data.npz --out trained {own_flags}",
        TRAINING,
    )
    yield Work(
        "`compare`, two seeds",
        lambda: digitnet.compare(recipe, data=data, seeds=2, train_rows=30_000, verbose=False),
        lambda: [peer.train(recipe.replace(seed=seed, train_rows=30_000), data) for seed in range(2)],
        "compare recipe.toml --data data.npz --seeds 2 --train-rows 30000",
        TRAINING,
    )
    yield Work(
        "`gradcheck`",
        lambda: digitnet.gradcheck(recipe, data, use_torch=False),
        peer.gradcheck,
        "gradcheck recipe.toml --data data.npz --no-torch",
    )
    yield Work(
        "`gradcheck`, also by PyTorch's",
        lambda: digitnet.gradcheck(recipe, data),
        peer.gradcheck,  # which makes only the first of the two checks
        "gradcheck recipe.toml --data data.npz",
        "torch.fx.experimental.symbolic_shapes",  # torch.autograd.gradcheck imports it
    )
    yield Work("`predict`", lambda: model.predict(images), lambda: peer.outputs().argmax(1))
    floats = images[:60_000] / np.float32(255)
    yield Work(
        "`predict`, floats, 60,000 rows",
        lambda: model.predict(floats),
        lambda: peer.outputs(floats).argmax(1),
    )
    yield Work("`predict_proba`", lambda: model.predict_proba(images), lambda: peer.outputs().softmax(1))
    yield Work(
        "`evaluate`; `eval`",
        lambda: model.evaluate(images, labels, include_training=True).recall,
        peer.evaluate,
        "eval model --data test.npz --include-training",
        "torch, sklearn.metrics",
    )
    yield Work(
        "`predictions` as CSV; `predict`",
        lambda: model.predictions(images, labels=labels).save("ours.csv"),
        lambda: peer.save_predictions("theirs.csv"),
        "predict model test.npz --out command.csv",
        "torch, pandas",
    )
    yield Work("`activations`, 1,000 rows", lambda: model.activations(few), lambda: peer.activations(few))
    yield Work("`evidence`, 1,000 rows", lambda: model.evidence(few), lambda: peer.evidence(few))
    yield Work(
        "`trace`",
        lambda: digitnet.trace(model, few[0]),
        lambda: (peer.activations(few[:1]), peer.evidence(few[:1])),
    )
    yield Work(
        "`report`",
        lambda: model.report("ours.html", data=(images[1:], labels[1:]), verbose=False),
        peer.report,
        "report model --data test.npz --out command.html",
        REPORTING,
    )
    yield Work(
        "`report`, .docx",
        lambda: model.report("ours.docx", data=(images[1:], labels[1:]), verbose=False),
        lambda: peer.word_report("theirs.docx"),
        "report model --data test.npz --out command.docx",
        f"{REPORTING}, docx",
    )
    yield Work("`save`", lambda: model.save("saved"), lambda: peer.save("theirs.pt"))
    yield Work("`load`", lambda: digitnet.load("model"), lambda: peer.load("plain.pt"))
    yield Work("`to_torch`", model.to_torch, lambda: peer.load("plain.pt"))
    yield Work(
        "`export`, .pt",
        lambda: model.export("ours.pt"),
        lambda: (peer.load("plain.pt"), peer.save("theirs.pt")),
        "export model command.pt",
    )
    yield Work(
        "`export`, .onnx",
        lambda: model.export("ours.onnx"),
        lambda: peer.export("theirs.onnx"),
        "export model command.onnx",
        "torch._dynamo, onnxscript",
    )
    yield Work(
        "`export`, .html",
        lambda: model.export("draw.html", force=True),
        lambda: peer.export_page("theirs.html"),
        "export model draw.html --force",
    )
    told = {"activation": "relu", "mean": recipe.mean, "std": recipe.std}
    told_flags = " ".join(f"--{name} {value}" for name, value in told.items())
    yield Work(
        "`import_model`, .pt; `import`, .pt",
        lambda: digitnet.import_model("plain.pt", data=data, deskew=False, verbose=False, **told),
        lambda: (peer.load("plain.pt"), peer.outputs(images[:4000])),
        f"import plain.pt --data data.npz --no-deskew {told_flags}",
    )
