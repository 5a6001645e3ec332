"""What ten samples a digit do for one writer's other digits, and what they cost on MNIST.

SCANS is an .npz of `images`, `labels` and `writers`, such as one made from github.com/kensanata/numbers.
"""

import argparse

import numpy as np

import digitnet

SAMPLES = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", metavar="SCANS")
    parser.add_argument("--model", help="a model trained on MNIST; without it, `default` is trained")
    parser.add_argument(
        "--skip", type=int, default=3, help="writers to leave out: the first three tuned the recipe"
    )
    arguments = parser.parse_args()
    model = digitnet.load(arguments.model) if arguments.model else digitnet.train(verbose=False)
    before = model.evaluate("mnist").accuracy
    with np.load(arguments.scans) as scans:
        images, labels, writers = scans["images"], scans["labels"], scans["writers"]

    print("| Writer | Other digits | Errors before | Errors after | MNIST before | MNIST after |")
    print("| --- | --- | --- | --- | --- | --- |")
    for writer in np.unique(writers)[arguments.skip :]:
        rows = np.random.default_rng(0).permutation(np.flatnonzero(writers == writer))
        given = np.concatenate([rows[labels[rows] == digit][:SAMPLES] for digit in range(10)])
        others = np.setdiff1d(rows, given)
        samples, test = ((images[part], labels[part]) for part in (given, others))
        tuned = digitnet.train(data=samples, test_data=test, from_model=model, verbose=False)
        errors = [np.count_nonzero(each.predict(test[0]) != test[1]) for each in (model, tuned)]
        after = tuned.evaluate("mnist").accuracy
        print(
            f"| {writer} | {len(others)} | {errors[0]} | {errors[1]} | {before:.2%} | {after:.2%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
