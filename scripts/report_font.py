"""Cut the report's Chinese font from Noto Sans CJK: python scripts/report_font.py NotoSansCJK-Regular.ttc

Run it when a translation brings in a new character. A test says when.
"""

import sys

from fontTools import subset

from digitnet.report.fonts import CHINESE

NUMERALS = "〇零一二三四五六七八九十百千万亿壹贰叁肆伍陆柒捌玖拾佰仟"  # they are common class names
SIMPLIFIED_CHINESE = 2  # its place in the collection

if __name__ == "__main__":
    catalogue = "".join(path.read_text("utf-8") for path in (CHINESE.parents[2] / "locale").rglob("*.po"))
    options = ["--layout-features=", "--no-hinting", "--desubroutinize", "--name-IDs=*"]
    letters = "".join(set(catalogue + NUMERALS))
    source = [sys.argv[1], f"--font-number={SIMPLIFIED_CHINESE}"]
    subset.main([*source, f"--text={letters}", *options, f"--output-file={CHINESE}"])
