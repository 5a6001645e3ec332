"""The Draw page, which computes in the browser: one offline file, and the studio's first tab."""

from digitnet.draw.page import draw_page

__all__ = ["draw_page"]
