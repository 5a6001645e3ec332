"""The record that the resampling kernel works on."""

from digitnet.compiler.records import Bytes2, Floats1, Floats2, Ints1, Ints2, Record, Vectors1, Vectors2

MARGIN = 1  # of blank paper around an image, so that any point's four neighbours exist
MAX_SKEW = 1.0
VARIANCE_FLOOR = 0.01  # pixels²; keeps a flat stroke's skew finite
COMMON_WIDTH = 0.15  # the deviation of a usual digit's ink across the image, over the image's width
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

    rows: Ints1  # which images; if empty, all. The next three, and `pixels`, have a row for each.
    moves: Floats2  # if empty, there is no distortion
    field_choices: Ints2  # (rows, 2)
    exact: Floats2  # the results go here, or else to `pixels`
    values: Floats1  # scratch


class ByteWarp(Warp):
    images: Bytes2
    pixels: Bytes2

    flat: Bytes2  # scratch, like the rest; each table has one row
    framed: Bytes2  # the image, with a margin
    redrawn: Bytes2  # `framed`, with thicker or thinner strokes
    rounded: Bytes2
    corners: Ints1


class FloatWarp(Warp):
    """The same for values that are not bytes. Nothing is rounded or clipped."""

    images: Floats2
    pixels: Floats2

    flat: Floats2
    framed: Floats2
    redrawn: Floats2
    rounded: Floats2
