"""What a comparison's report says, in both of its forms."""

import math
import string
from collections.abc import Iterator

from digitnet.language import listing, msg, plural, sentences
from digitnet.recipe import SETTINGS
from digitnet.report.document import (
    Block,
    Document,
    Figures,
    Heading,
    Paragraph,
    SettingList,
    TableBlock,
    data_title,
    figure_block,
)
from digitnet.report.formulas import formula_blocks, other_formulas
from digitnet.report.inactive import GRADIENT_SIZE
from digitnet.report.model_content import module_table
from digitnet.report.settings import settings_in_use
from digitnet.training.compare import Results, Variant

MOST_LINES = 24  # variants in a chart, each with a look of its own
_MOST_SEEDS = 5  # that are named
_MOST_COLUMNS = 5  # of names or settings, that fit on paper side by side


def comparison_document(results: Results, figures: Figures) -> Document:
    scored = plural(
        "Each was scored on the same {count} sample of {data}.",
        "Each was scored on the same {count:,} samples of {data}.",
        len(results.test),
        data=data_title(results.data),
    )
    blocks = [
        Paragraph(scored, "lead"),
        *_notices(results),
        *_results(results, figures),
        *_training(results, figures),
        *_disagreements(results, figures),
        *_settings(results),
        *_formulas(results),
    ]
    return Document(msg("Experiments compared"), blocks)


def comparison_summary(results: Results, figures: Figures) -> Iterator[Block]:
    """For a notebook."""
    yield from _notices(results)
    yield _result_table(results)
    yield from _accuracy_figures(results, figures)


def _notices(results: Results) -> Iterator[Block]:
    if results.interrupted:
        yield Paragraph(msg("The comparison was stopped early. These are the runs that had ended."), "notice")
    yield from (Paragraph(note, "notice") for note in results.notes)


def _result_table(results: Results) -> TableBlock:
    header, rows = results.table()
    words = [n for n, name in enumerate(header) if name in (msg("Recipe"), msg("Loss kind"))]
    return TableBlock("results", msg("The score of each experiment"), header, rows, words, _best_row(results))


def _best_row(results: Results) -> int | None:
    """None if it has no rival, or ties with the next."""
    ranked, by = results.ranked(), results.ranked_by
    if len(ranked) < 2 or ranked[0].on_training_data or math.isclose(*(v.mean(by) or 0 for v in ranked[:2])):
        return None
    return results.variants.index(ranked[0])


def _results(results: Results, figures: Figures) -> Iterator[Block]:
    yield Heading(msg("Results"))
    yield _result_table(results)
    means = msg(
        "Accuracy, loss and seconds are means over the runs that did not diverge, and spread is the standard "
        "deviation of the accuracy."
    )
    best = (
        msg("The bold row has the highest validation accuracy. Settings should be chosen by that.")
        if results.ranked_by == "validation_accuracy"
        else msg(
            "The bold row has the highest test accuracy. To choose between settings, use a validation set "
            "(--validation), and keep the test score for the end."
        )
    )
    yield Paragraph(sentences(means, "" if _best_row(results) is None else best), "aside")
    yield from _accuracy_figures(results, figures)


def _accuracy_figures(results: Results, figures: Figures) -> Iterator[Block]:
    explanation: str = msg(
        "Each dot is one seed, and the bar is their mean. Where the dots of two rows overlap, "
        "the difference may be luck."
    )
    if len(results.variants) > MOST_LINES:
        only = msg("This chart and the curves show only the {count} most accurate.", count=MOST_LINES)
        explanation = sentences(explanation, only)
    yield from figure_block(figures, "accuracy", msg("The accuracy of each run"), explanation)
    if sweep := results.sweep():
        first, *second = (SETTINGS[name].title for name in sweep.settings)
        if second:
            title = msg("Accuracy against two settings: {first}, {second}", first=first, second=second[0])
            explanation = msg("Each cell is the mean over seeds. Darker is more accurate.")
        else:
            title = msg("Accuracy against one setting: {setting}", setting=first)
            explanation = sentences(
                msg("Each dot is the mean over seeds, and its bar runs from the lowest to the highest."),
                msg("A cross marks a value at which every run diverged.")
                if len(results.ranked()) < len(results.variants)
                else "",
            )
        yield from figure_block(figures, "sweep", title, explanation)


def _training(results: Results, figures: Figures) -> Iterator[Block]:
    if "curves" in figures:
        yield Heading(msg("How they learnt"))
    explanation = msg(
        "A line is the mean over seeds, and its band runs from the lowest to the highest. "
        "Different loss functions have different scales."
    )
    yield from figure_block(figures, "curves", msg("Curves on the training set"), explanation)
    explanation = msg(
        "These samples were kept out of training. If this loss rises while the training loss falls, "
        "the network is overfitting."
    )
    yield from figure_block(figures, "validation", msg("Curves on the validation set"), explanation)
    if "layers" in figures:
        yield Heading(msg("Is every layer learning?"))
        yield from figure_block(
            figures, "layers", msg("Gradients and inactive units, layer by layer"), GRADIENT_SIZE
        )


def _disagreements(results: Results, figures: Figures) -> Iterator[Block]:
    names = [variant.name for variant in results.ranked()[:_MOST_COLUMNS]]
    if len(names) < 2:
        return
    yield Heading(msg("Where they disagree"))
    explanation = msg(
        "Most seeds of one experiment get these wrong, and most seeds of the other get them right. "
        "The wrong answer is in orange."
    )
    yield from figure_block(
        figures, "disagreements", msg("Test samples that only one gets right"), explanation
    )
    letters, rows = string.ascii_uppercase[: len(names)], []
    for letter, wrong in zip(letters, names, strict=True):
        counts = [
            "-" if right == wrong else f"{len(results.disagreements(wrong, right)):,}" for right in names
        ]
        rows.append([f"{letter}: {wrong}", *counts])
    title = msg("How many samples each experiment gets wrong while another gets them right")
    header = [msg("Wrong"), *(msg("{letter} right", letter=letter) for letter in letters)]
    yield TableBlock("counts", title, header, rows)


def _settings(results: Results) -> Iterator[Block]:
    used = {variant.name: _settings_of(variant) for variant in results.variants if variant.recipe}
    if not used:
        return
    yield Heading(msg("Settings"))
    values = {name: [one.get(name, "-") for one in used.values()] for name in SETTINGS}
    differing = [name for name in SETTINGS if len(set(values[name])) > 1]
    tables = -(-len(differing) // _MOST_COLUMNS)
    for number in range(tables):
        some = differing[number * len(differing) // tables : (number + 1) * len(differing) // tables]
        header = [msg("Recipe"), *(SETTINGS[name].title for name in some)]
        rows = [[variant, *(one.get(name, "-") for name in some)] for variant, one in used.items()]
        title = msg("More settings that differ") if number else msg("The settings that differ")
        yield TableBlock(f"differing-{number}", title, header, rows, range(len(header)))
    modules = {(own.name, own.parts): own for variant in results.variants if (own := variant.own)}
    for number, own in enumerate(modules.values()):
        yield module_table(f"module-{number}", msg("The layers of {name}", name=own.name), own)
    if differing:
        yield Heading(msg("The settings that they share"), 2)
    first = next(iter(used.values()))
    yield SettingList([(SETTINGS[name].title, text) for name, text in first.items() if name not in differing])


def _settings_of(variant: Variant) -> dict[str, str]:
    assert variant.recipe
    seeds = listing((str(run.seed) for run in variant.runs), _MOST_SEEDS)
    module = {"hidden": variant.own.name} if variant.own else {}
    return module | settings_in_use(variant.recipe, variant.own) | {"seed": seeds}


def _formulas(results: Results) -> Iterator[Block]:
    outlines = {
        v.name: outline
        for v in results.ranked()
        if (outline := v.finished[0].outline) and not (v.own and (v.own.loss or v.own.optimizer))
    }
    if outlines:
        best, *others = outlines.values()
        yield Heading(msg("The formulas of {name}", name=next(iter(outlines))))
        yield from formula_blocks(best)
        yield from other_formulas(best, others)
