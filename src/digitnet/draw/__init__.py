"""The Draw page, which computes in the browser: one offline file, and the studio's first tab."""

from digitnet.draw.page import MAX_FILE_PARAMETERS, draw_page

__all__ = ["MAX_FILE_PARAMETERS", "draw_page"]
