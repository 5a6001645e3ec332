"""The record that the resampling kernel works on."""

from digitnet.compiler.records import Bytes2, Floats1, Floats2, Ints1, Ints2, Record, Vectors1, Vectors2

MARGIN = 1  # of blank paper around an image, so that any point's four neighbours exist
MAX_SKEW = 1.0
VARIANCE_FLOOR = 0.01  # pixels²; keeps a flat stroke's skew finite
COMMON_WIDTH = 0.15  # the deviation of a usual digit's ink across the image, as a share of the image's width
NARROWEST = 0.1  # of the common width; a thinner stroke is widened no further

# A row of `Warp.moves`: a matrix, a shift, the weights of two elastic fields, and a change of pen.
XX, XY, YX, YY, SHIFT_X, SHIFT_Y, BEND_X, BEND_Y, THICKEN = range(MOVES := 9)


class Warp(Record):
    height: int
    width: int
    deskew: bool
    even_width: float
    xs: Vectors1  # each pixel's place, from (width / 2, height / 2)
    ys: Vectors1
    fields: Vectors2  # a bank of smooth random displacements
    inside: Floats1  # 1 where `framed` holds the image, and 0 in its margin

    images: Bytes2
    rows: Ints1  # which images; if empty, all. The next four have a row for each.
    moves: Floats2  # if empty, there is no distortion
    field_choices: Ints2  # (rows, 2)
    pixels: Bytes2  # the results go to one of these two
    exact: Floats2

    flat: Bytes2  # scratch, like the rest; those of bytes have one row
    framed: Bytes2
    redrawn: Bytes2  # `framed`, with thicker or thinner strokes
    corners: Ints1
    values: Floats1
    rounded: Bytes2
