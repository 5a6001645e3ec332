"""Writing that is not a number: words, ticks, scribbles and what was crossed out."""

from __future__ import annotations

from collections.abc import Iterable
from string import ascii_lowercase, ascii_uppercase, digits
from typing import TYPE_CHECKING

import numpy as np
from forms import AMBIGUOUS, DISTINCT, TICKS
from glyphs import printed, to_unit_height

from digitnet.reading.strip import Floats

if TYPE_CHECKING:
    from writing import Writer

_UNLIKE_DIGITS = "aefhkmnprtwxAEFHKMNPRWX#%"  # every word has one, so that "SOl" is never a word
_CHINESE = (
    "的是在不了有和人这中大为上个国我以要他时来用们生到作地于出就分对成会可主发年动同工也能下过子说产种面而方后多定行学法所民得经"
    "姓名号班级总平均绩语文数英物理化题序日期月备注合计量单价金额次第组项目温度高重间实验考试缺王李张刘陈杨黄赵周吴三五六七八九十"
)


def not_a_number(writer: Writer, *, alone: bool) -> Floats:
    """Return a cloud about one digit high. Some marks are clear only when they stand `alone`."""
    if writer.font:
        kinds = {_printed_word: 7, _chinese_word: 3}
    else:
        kinds = {
            _letters: 4,
            _hand_font_word: 2.5,
            _printed_word: 1,
            _loops: 1.5,
            _scrawl: 1,
            _chinese_word: 3,
        }
        kinds |= {_crossed_out: 3, _small_fraction: 0.6, _tick: 4 * alone, _bare_stroke: 2 * alone}
    return writer.random.choices(list(kinds), list(kinds.values()))[0](writer)


def _in_a_row(glyphs: Iterable[Floats], gap: float) -> Floats:
    placed, right = [], 0.0
    for glyph in glyphs:
        placed.append(glyph + np.float32((right - glyph[:, 0].min(), 0)))
        right = placed[-1][:, 0].max() + gap
    return np.concatenate(placed)


def _spelling(writer: Writer) -> list[str]:
    random = writer.random
    capitals = random.random() < 0.25
    word = random.choices(
        ascii_uppercase if capitals else ascii_lowercase + "aeeiiolstn",
        k=random.choice((1, 2, 3, 3, 4, 4, 5, 6)),
    )
    if random.random() < 0.5:
        word[0] = word[0].upper()
    if not set(word) & set(_UNLIKE_DIGITS):
        word[random.randrange(len(word))] = random.choice(_UNLIKE_DIGITS)
    return word


def _printed_word(writer: Writer) -> Floats:
    font = writer.font or writer.random.choice(writer.fonts.print)
    return _in_a_row(
        (printed(font, letter) for letter in _spelling(writer)), writer.random.uniform(0.03, 0.18)
    )


def _hand_font_word(writer: Writer) -> Floats:
    if not writer.fonts.hand:
        return _letters(writer)
    font = writer.random.choice(writer.fonts.hand)
    letters = (writer.pen.wobble(printed(font, letter, spine=True)) for letter in _spelling(writer))
    return writer.pen.widen(_in_a_row(letters, writer.random.uniform(-0.06, 0.15)))


def _letters(writer: Writer) -> Floats:
    random, pen = writer.random, writer.pen
    forms = random.choices(DISTINCT[:19] + AMBIGUOUS, k=random.randint(1, 6))
    forms[random.randrange(len(forms))] = random.choice(DISTINCT)
    letters = (pen.wobble(pen.follow(form)) * np.float32((writer.width, 1)) for form in forms)
    return pen.widen(_in_a_row(letters, random.uniform(0.03, 0.22)))


def _chinese_word(writer: Writer) -> Floats:
    random, pen = writer.random, writer.pen
    if not writer.fonts.chinese:
        return _scrawl(writer)
    font, word = random.choice(writer.fonts.chinese), random.choices(_CHINESE, k=random.randint(1, 3))
    if writer.font:
        glyphs = [printed(font, character) for character in word]
    else:
        glyphs = [
            pen.widen(pen.wobble(pen.wobble(printed(font, character, spine=True)))) for character in word
        ]
    return to_unit_height(_in_a_row(glyphs, random.uniform(0.05, 0.3))) * random.uniform(1, 1.2)


def _loops(writer: Writer) -> Floats:
    """Joined-up writing."""
    noise, count = writer.noise, writer.random.randint(8, 26)
    xs = np.arange(count) * writer.random.uniform(0.1, 0.16) + noise.normal(0, 0.11, count)
    ys = np.where(np.arange(count) % 2, 1.0, noise.choice((0.0, 0.4, 0.5), count))
    return writer.pen.stroke(np.c_[xs, ys + noise.normal(0, 0.07, count)])


def _scrawl(writer: Writer) -> Floats:
    route = writer.noise.random((writer.random.randint(9, 18), 2)) * (writer.random.uniform(0.8, 2.2), 1)
    return to_unit_height(writer.pen.stroke(route))


def _crossed_out(writer: Writer) -> Floats:
    random, noise, pen = writer.random, writer.noise, writer.pen
    count = random.randint(1, 4)
    number = _in_a_row(map(writer.digit, random.choices(digits, k=count)), random.uniform(0.05, 0.3))
    left, right = -random.uniform(0.1, 0.35), number[:, 0].max() + random.uniform(0.1, 0.35)
    style = random.choice(("lines", "lines", "cross", "zigzag"))
    if style == "zigzag":
        turns = random.randint(5, 9 + 2 * count)
        route = np.c_[np.linspace(left, right, turns), np.arange(turns) % 2 * 0.8 + 0.1]
        return np.concatenate([number, pen.stroke(route + noise.normal(0, 0.1, route.shape))])
    if style == "cross":
        ends = np.array([(0, 1), (1, 0)]) + noise.normal(0, 0.12, (2, 2))
    else:  # one level line through one digit is a barred 7, and through several it may be a ruled line
        lines, rise = random.randint(1 if count > 1 else 2, 3), random.uniform(0, 0.45)
        rise = max(rise, 0.2) if lines == 1 else rise
        ends = (
            np.array([0.5 + rise, 0.5 - rise])
            + noise.uniform(-0.22, 0.22, (lines, 1))
            + noise.normal(0, 0.04, (lines, 2))
        )
    return np.concatenate([number, *(pen.stroke([(left, start), (right, end)]) for start, end in ends)])


def _small_fraction(writer: Writer) -> Floats:
    """As ½ is written: two small digits, one above the other."""
    above, below = (0.5 * writer.digit(digit) for digit in writer.random.choice(("12", "12", "14", "34")))
    aside = writer.random.choice((0.0, 0.45))
    bar = writer.pen.stroke([(-0.1, 0.5 + aside), (0.45 + aside / 2, 0.5 - aside)])
    return np.concatenate([above - np.float32((0, 0.1)), bar, below + np.float32((aside, 0.6))])


def _tick(writer: Writer) -> Floats:
    pen = writer.pen
    tick = pen.wobble(pen.follow(writer.random.choice(TICKS)))
    return pen.widen(tick * np.float32((writer.random.uniform(1, 2), 1)))


def _bare_stroke(writer: Writer) -> Floats:
    """A slash that leans more than any 1 does, either way."""
    lean = writer.random.uniform(1.0, 2.5) * writer.random.choice((1, 1, 1, -1))
    lean -= writer.slant  # which the writer will add
    return writer.pen.stroke([(lean, 0), (lean / 2, writer.random.uniform(0.42, 0.58)), (0, 1)])
