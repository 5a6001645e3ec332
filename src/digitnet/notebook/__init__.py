"""Results as tables and pictures in Jupyter. `import digitnet` turns this on there.

IPython is told the classes by name, so the layers below know nothing of it, and nothing slow is imported.
"""

from functools import partial
from typing import Any

# A class, and the function of views.py that shows it.
VIEWS = {
    "digitnet.api.predictions.Predictions": "predictions_view",
    "digitnet.api.trace.Trace": "trace_view",
    "digitnet.data.dataset.Dataset": "dataset_view",
    "digitnet.data.summary.Summary": "summary_view",
    "digitnet.metrics.Evaluation": "evaluation_view",
    "digitnet.reading.result.Reading": "reading_view",
    "digitnet.reading.result.Table": "table_view",
}


def register_views() -> None:
    from IPython import get_ipython

    if shell := get_ipython():
        for kind, view in VIEWS.items():
            shell.display_formatter.formatters["text/html"].for_type(kind, partial(_html, view))


def _html(view: str, value: Any) -> str:
    from digitnet.notebook import views
    from digitnet.report.html import fragment

    return fragment(getattr(views, view)(value))
