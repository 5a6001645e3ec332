import numpy as np
import pytest

from digitnet.reading.decoding import Decoded, likeliest_texts, tidy
from digitnet.reading.hypotheses import SURE
from digitnet.reading.strip import SYMBOLS, windows


def test_probabilities_match_pytorchs_ctc():
    torch = pytest.importorskip("torch")
    probabilities = np.zeros((6, len(SYMBOLS)), np.float32)
    probabilities[:, :3] = np.random.default_rng(0).dirichlet([2, 2, 2], 6)
    texts = likeliest_texts(probabilities, beam=1000, floor=1e-9)
    assert sum(decoded.probability for decoded in texts) == pytest.approx(1, abs=1e-5)
    for decoded in texts[:12]:
        target = torch.tensor([SYMBOLS.index(symbol) for symbol in decoded.text])
        logs = torch.tensor(probabilities + 1e-30).log()
        loss = torch.nn.functional.ctc_loss(logs, target, [6], [len(target)], reduction="sum")
        assert decoded.probability == pytest.approx(np.exp(-loss.item()), rel=1e-4)


def test_a_blank_separates_repeats():
    steps = [SYMBOLS.index(symbol) for symbol in ("7", "7", "", "7", "", "", "0")]
    assert likeliest_texts(np.eye(len(SYMBOLS), dtype=np.float32)[steps]) == [Decoded("770", 1.0, (0, 3, 6))]


@pytest.mark.parametrize(
    ("seen", "kept"),
    [
        ("-0,5", "-0,5"),
        ("120.-", "120"),
        ("1..5", "1.5"),
        (".5", ".5"),
        ("--3", "-3"),
        ("-.", ""),
        ("007", "007"),
    ],
)
def test_tidy(seen, kept):
    decoded = tidy(Decoded(seen, 1.0, tuple(range(len(seen)))))
    assert decoded.text == kept == "".join(seen[step] for step in decoded.steps)


@pytest.mark.parametrize(("seen", "kept"), [("/5.000", "15.000"), ("83/", "831")])
def test_a_slash_at_an_end_is_a_doubtful_one(seen, kept):
    decoded = tidy(Decoded(seen, 1.0, tuple(range(len(seen)))))
    assert (decoded.text, decoded.probability < SURE) == (kept, True)


def test_windows_are_centred_and_padded():
    columns = np.arange(1, 6, dtype=np.float32)[:, None]
    assert windows(columns, 4, 2).tolist() == [[0, 1, 2, 3], [2, 3, 4, 5], [4, 5, 0, 0]]
