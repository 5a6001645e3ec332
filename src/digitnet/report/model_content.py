"""What a model's report says, in both of its forms."""

from collections.abc import Iterator, Sequence

import numpy as np

from digitnet.language import listing, msg, plural, sentences
from digitnet.metrics import Evaluation
from digitnet.network.own import OwnArchitecture
from digitnet.network.trained import Trained
from digitnet.recipe import SETTINGS
from digitnet.report.document import (
    Block,
    Document,
    Figures,
    Heading,
    KeyNumbers,
    Paragraph,
    SettingList,
    TableBlock,
    data_title,
    figure_block,
)
from digitnet.report.formulas import formula_blocks, layer_steps
from digitnet.report.inactive import GRADIENT_SIZE, inactive_meaning, inactive_title
from digitnet.report.scores import Scores, were_guessed
from digitnet.report.settings import settings_in_use
from digitnet.training.compare import Outline, kept_epoch

_MOST_CLASSES = 1000  # in a table
_INTERRUPTED = Paragraph(msg("Training was stopped before its end."), "notice")


def model_document(name: str, model: Trained, scores: Scores | None, figures: Figures) -> Document:
    blocks = [*_opening(model, scores), *_network(model, scores, figures), *_training(model, figures)]
    if scores:
        blocks += [*_answers(scores, figures), *_classes(scores, figures), *_calibration(scores, figures)]
    return Document(msg("Model report: {name}", name=name), [*blocks, *_inside(model, figures)])


def model_summary(name: str, model: Trained) -> Iterator[Block]:
    """For a notebook. It needs no data and no figures."""
    yield Paragraph(msg("{name}: {description}", name=name, description=_description(model)))
    if model.history.interrupted:
        yield _INTERRUPTED
    yield KeyNumbers(_key_numbers(model, None))
    yield _layer_table(model, ())


def class_table(result: Evaluation) -> TableBlock:
    guessed, counts, precision, recall = were_guessed(result), result.support, result.precision, result.recall
    shown, title = np.arange(len(counts)), msg("Every class in numbers")
    if len(shown) > _MOST_CLASSES:
        shown = np.argsort(np.where(counts > 0, recall, 2), kind="stable")[:_MOST_CLASSES]
        title = msg("The {count:,} classes with the lowest recall", count=_MOST_CLASSES)
    rows = [
        [
            result.classes[n],
            f"{counts[n]:,}",
            f"{precision[n]:.2%}" if guessed[n] else "-",
            f"{recall[n]:.2%}" if counts[n] else "-",
        ]
        for n in shown
    ]
    return TableBlock(
        "every-class", title, [msg("Class"), msg("Samples"), msg("Precision"), msg("Recall")], rows
    )


def module_table(name: str, title: str, own: OwnArchitecture) -> TableBlock:
    rows = [[part, f"{count:,}"] for part, count in (*own.parts, (msg("Total"), own.parameters))]
    return TableBlock(name, title, [msg("Layer"), msg("Parameters")], rows, bold_row=len(rows) - 1)


def named_accuracy(result: Evaluation) -> tuple[str, str]:
    name = msg("Accuracy on training data") if result.on_training_data else msg("Accuracy")
    return name, f"{result.accuracy:.2%}"


def score_notes(result: Evaluation) -> Iterator[Block]:
    if result.notes:
        yield Paragraph(sentences(*result.notes), "notice" if result.on_training_data else "body")


def _description(model: Trained) -> str:
    members, recipe = len(model.members), model.recipe
    return sentences(
        msg("Your own PyTorch module, {name}.", name=model.own.name)
        if model.own
        else msg(
            "A fully connected network, {widths}.", widths="-".join(map(str, model.architecture.widths))
        ),
        msg("A committee of {count} of them averages its outputs.", count=members) if members > 1 else "",
        msg(
            "Trained on {data} with the recipe {recipe}.",
            data=data_title(model.history.data),
            recipe=recipe.name,
        )
        if recipe
        else "",
    )


def _key_numbers(model: Trained, scores: Scores | None) -> list[tuple[str, str]]:
    history, pairs = model.history, list[tuple[str, str]]()
    if scores:
        pairs.append(named_accuracy(scores.evaluation))
        pairs.append((msg("Mistakes"), f"{np.count_nonzero(~scores.right):,}"))
        pairs.append((msg("Loss"), f"{scores.evaluation.loss:#.3g}"))
    elif history.test_accuracy is not None:
        name = (
            msg("Accuracy on training data")
            if history.test_on_training_data
            else msg("Test accuracy after training")
        )
        pairs.append((name, f"{history.test_accuracy:.2%}"))
    pairs.append((msg("Parameters"), f"{len(model.members) * model.architecture.parameters:,}"))
    if history.epochs:
        seconds = sum(epoch.seconds for epoch in history.epochs)
        pairs.append((msg("Training time"), msg("{seconds:,.2f} s", seconds=seconds)))
    return pairs


def _opening(model: Trained, scores: Scores | None) -> Iterator[Block]:
    yield Paragraph(sentences(_description(model), _what_was_scored(scores) if scores else ""), "lead")
    yield KeyNumbers(_key_numbers(model, scores))
    if model.history.interrupted:
        yield _INTERRUPTED
    if not scores:
        unscored = msg(
            "This model did not learn from MNIST, so it is not scored here. "
            "To add its mistakes and confusion matrix, name labelled test data with --data."
        )
        yield Paragraph(unscored, "notice")
        return
    yield from score_notes(scores.evaluation)
    if scores.notes:
        yield Paragraph(sentences(*scores.notes), "aside")


def _what_was_scored(scores: Scores) -> str:
    count, data = scores.evaluation.count, data_title(scores.data)
    if scores.evaluation.left_out:
        return msg(
            "Scored here on the {count:,} samples of {data} that training did not see.",
            count=count,
            data=data,
        )
    return plural(
        "Scored here on {count} sample from {data}.",
        "Scored here on {count:,} samples from {data}.",
        count,
        data=data,
    )


def _network(model: Trained, scores: Scores | None, figures: Figures) -> Iterator[Block]:
    yield Heading(msg("The network"))
    yield from figure_block(figures, "network", msg("The layers and their units"))
    yield _layer_table(model, scores.inactive_fractions if scores else ())
    yield from formula_blocks(Outline.of(model))
    if model.recipe:
        yield Heading(msg("Settings"), 2)
        yield SettingList(
            [(SETTINGS[name].title, text) for name, text in settings_in_use(model.recipe, model.own).items()]
        )
    else:
        yield Paragraph(
            msg("This model was trained elsewhere, so its settings and curves are not known."), "aside"
        )


def _layer_table(model: Trained, inactive: Sequence[float]) -> TableBlock:
    network, members = model.architecture, len(model.members)
    title = msg("The parameters of each layer")
    if model.own:
        return module_table("parameters", title, model.own)
    header: list[str] = [
        msg("Layer"),
        msg("Inputs → units"),
        msg("Followed by"),
        msg("Counted as"),
        msg("Parameters"),
    ]
    rows = [
        [
            layer.name,
            f"{layer.inputs} → {layer.units}",
            listing(layer_steps(layer)) or "-",
            f"{layer.inputs} × {layer.units} + {layer.units}" + f" + 2 × {layer.units}" * layer.batchnorm,
            f"{layer.parameters:,}",
        ]
        for layer in network.layers
    ]
    each = f"{members} × {network.parameters:,}" if members > 1 else ""
    rows.append([msg("Total"), "", "", each, f"{members * network.parameters:,}"])
    if inactive and (column := inactive_title(network)):
        header.append(column)
        for row, cell in zip(rows, [*(f"{fraction:.1%}" for fraction in inactive), "-", ""], strict=True):
            row.append(cell)
    return TableBlock("parameters", title, header, rows, range(4), len(rows) - 1)


def _training(model: Trained, figures: Figures) -> Iterator[Block]:
    if "curves" not in figures:
        return
    device = model.history.device.partition(",")[0]  # the rest is English: "cpu, 2 threads"
    kept, done = kept_epoch(model.history, model.recipe), len(model.history.epochs)
    explanation = sentences(
        msg(
            "An epoch is one pass over the training set. Training scores are taken while the network learns, "
            "with any dropout and distortion on, so they can be worse than the test scores. "
            "The loss has a logarithmic scale."
        ),
        msg("Each network of the committee has its own line.") if len(model.members) > 1 else "",
        msg("Keeping epoch {best}, the best of {done} on the validation set.", best=kept.number, done=done)
        if kept and kept.number < done
        else "",
        msg("Engine: {engine} ({device}).", engine=model.history.engine, device=device),
    )
    yield Heading(msg("How it learnt"))
    yield from figure_block(figures, "curves", msg("Loss, accuracy and learning rate"), explanation)


def _answers(scores: Scores, figures: Figures) -> Iterator[Block]:
    yield Heading(msg("Answers and mistakes"))
    explanation = msg(
        "Under each picture are the network's answer with its confidence, and the true label. "
        "Blue is right and orange is wrong."
    )
    yield from figure_block(figures, "samples", msg("Some of the answers"), explanation)
    title, result = msg("The most confident mistakes"), scores.evaluation
    if not len(scores.mistakes):
        yield Paragraph(msg("It gives no wrong answer on this data."))
    elif "mistakes" in figures:
        explanation = msg("Some of these may be unclear to a person too, or have a wrong label.")
        yield from figure_block(figures, "mistakes", title, explanation)
    else:
        names = result.classes
        rows = [
            [
                str(scores.rows[n]),
                names[result.labels[n]],
                names[result.guesses[n]],
                f"{scores.confidences[n]:.2%}",
            ]
            for n in scores.mistakes[:12]
        ]
        header = [msg("Sample"), msg("True class"), msg("Predicted class"), msg("Confidence")]
        yield TableBlock("mistakes", title, header, rows, (0, 1, 2))


def _classes(scores: Scores, figures: Figures) -> Iterator[Block]:
    yield Heading(msg("Class by class"))
    explanation = msg(
        "Each cell counts the samples of one true class that got one answer. "
        "The diagonal is right. A darker orange is a more common mistake."
    )
    yield from figure_block(figures, "confusion", msg("Confusion matrix"), explanation)
    names = scores.evaluation.classes
    if rows := [[names[truth], names[guess], f"{times:,}"] for truth, guess, times in scores.confusions(10)]:
        header = [msg("True class"), msg("Predicted class"), msg("Samples")]
        yield TableBlock("confusions", msg("The most common mistakes"), header, rows, (0, 1))
    explanation = msg(
        "Precision is how often the network is right when it answers with this class. "
        "Recall is how many of this class's samples it finds."
    )
    yield from figure_block(figures, "classes", msg("Precision and recall"), explanation)
    yield class_table(scores.evaluation)


def _calibration(scores: Scores, figures: Figures) -> Iterator[Block]:
    if "calibration" not in figures:
        return
    yield Heading(msg("Can its confidence be trusted?"))
    explanation = msg(
        "Answers given with 80% confidence should be right 80% of the time. Below the dashed line the "
        "network is too sure. Points with few answers are noisy. On average, confidence and accuracy "
        "differ by {gap:.2f} percentage points (the expected calibration error).",
        gap=100 * scores.calibration.gap,
    )
    yield from figure_block(figures, "calibration", msg("Accuracy against confidence"), explanation)


def _inside(model: Trained, figures: Figures) -> Iterator[Block]:
    first = msg("This is the committee's first network.") if len(model.members) > 1 else ""
    if "weights" in figures:
        yield Heading(msg("What the first layer looks for"))
        explanation = sentences(_weights_explanation(model), first)
        yield from figure_block(figures, "weights", msg("First-layer weights"), explanation)
    if "layers" in figures:
        yield Heading(msg("Is every layer learning?"))
        explanation = sentences(GRADIENT_SIZE, inactive_meaning(model.architecture), first)
        yield from figure_block(figures, "layers", msg("Each layer during training"), explanation)


def _weights_explanation(model: Trained) -> str:
    if len(model.preparation.shape) != 2:
        return msg(
            "Each row is one unit's weights, with a column for each input. "
            "Blue is positive and orange is negative."
        )
    if not model.architecture.hidden:
        return msg(
            "With no hidden layer, each class has one template. "
            "Ink on blue counts for the class, and ink on orange against it."
        )
    return msg(
        "Each picture is one unit's weights, laid out like the image: a feature detector. Ink on blue raises "
        "the unit's sum, and ink on orange lowers it. The strongest units come first."
    )
