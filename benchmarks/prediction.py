"""Model.predict against ONNX Runtime, from raw pixels to labels, on the same float32 network.

ONNX Runtime gets a graph made for the job: fixed shapes, scaling and BatchNorm folded into the weights, and
ArgMax in place of softmax. Thread counts, piece sizes and I/O binding are tried, and the fastest is timed.
"""

import logging
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import torch
from torch import nn

import digitnet
from digitnet.compiler.threads import available_threads

ROUNDS, ROUND_SECONDS = 7, 0.15
PAUSE = 0.2  # seconds, for the last contender's threads to stop spinning
THREADS = available_threads()
POOL = ThreadPoolExecutor(THREADS)


class Labeller(nn.Module):
    def __init__(self, model):
        super().__init__()
        inputs, parts = model.trained.preparation, []
        for name, part in model.to_torch().named_children():
            if isinstance(part, nn.BatchNorm1d):
                parts[-1] = nn.utils.fuse_linear_bn_eval(parts[-1], part)
            else:
                parts.append(nn.Flatten() if name == "scale" else part)
        first = next(part for part in parts if isinstance(part, nn.Linear))
        with torch.no_grad():
            first.bias += inputs.offset * first.weight.sum(dim=1)
            first.weight *= inputs.gain
        self.parts = nn.Sequential(*parts)

    def forward(self, pixels):
        return self.parts(pixels.float()).argmax(dim=1)


def runtime_setups(model, images):
    """Ways of labelling `images` with ONNX Runtime, by name."""
    for piece in sorted({len(images), min(len(images), 200)}):
        example = (torch.tensor(images[:piece]),)
        program = torch.onnx.export(
            Labeller(model).eval(), example, input_names=["pixels"], output_names=["labels"], verbose=False
        )
        pieces = images.reshape(-1, piece, 28, 28)
        for threads in sorted({1, THREADS}):
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = threads
            session = onnxruntime.InferenceSession(program.model_proto.SerializeToString(), options)
            name = f"{threads} thread(s)" + f", pieces of {piece}" * (len(pieces) > 1)
            if len(pieces) == 1:
                yield name, lambda session=session: session.run(["labels"], {"pixels": images})[0]
                yield f"{name}, I/O binding", bound(session, images)
            else:
                yield name, in_pieces(session, pieces, map)
                if threads == 1:
                    yield f"pieces of {piece} on a pool", in_pieces(session, pieces, POOL.map)


def bound(session, images):
    """The buffers are bound once, and the caller is taken to write its pixels straight into them."""
    binding, labels = session.io_binding(), np.empty(len(images), np.int64)
    binding.bind_cpu_input("pixels", images)
    binding.bind_ortvalue_output("labels", onnxruntime.OrtValue.ortvalue_from_numpy(labels))

    def run():
        session.run_with_iobinding(binding)
        return labels

    return run


def in_pieces(session, pieces, mapper):
    return lambda: np.concatenate(list(mapper(lambda x: session.run(["labels"], {"pixels": x})[0], pieces)))


def seconds_of(call):
    """The median over a short burst of calls."""
    time.sleep(PAUSE)
    call()
    times = [time.perf_counter()]
    while times[-1] - times[0] < ROUND_SECONDS or len(times) < 4:
        call()
        times.append(time.perf_counter())
    return np.median(np.diff(times))


def text(seconds):
    return f"{seconds * 1e6:.1f} µs" if seconds < 1e-3 else f"{seconds * 1e3:.1f} ms"


def compare(recipe, model, images):
    setups = dict(runtime_setups(model, images))
    for call in setups.values():
        assert np.mean(call() == model.predict(images)) > 0.999
    best = min(setups, key=lambda name: min(seconds_of(setups[name]) for _ in range(2)))
    contenders = setups[best], lambda: model.predict(images)
    theirs, ours = np.median([[seconds_of(call) for call in contenders] for _ in range(ROUNDS)], axis=0)
    print(f"| `{recipe}` | {len(images):,} | {text(theirs)} | {text(ours)} | {theirs / ours:.1f} | {best} |")


def main():
    warnings.simplefilter("ignore")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    images = digitnet.load_data("mnist").test.images.reshape(-1, 28, 28).copy()
    print("| Recipe | Images | ONNX Runtime | digitnet | Times as fast | ONNX Runtime's best setup |")
    print("| --- | --- | --- | --- | --- | --- |")
    for recipe in ("basic", "default"):
        model = digitnet.train(recipe, verbose=False)
        for count in (1, 10_000):
            compare(recipe, model, images[:count])
    print(f"\nMedians of {ROUNDS} alternating rounds, with {THREADS} cores.")


if __name__ == "__main__":
    main()
