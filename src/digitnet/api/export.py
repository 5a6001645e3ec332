"""Writing a model in the form that a file name's ending asks for."""

from pathlib import Path

from digitnet.errors import DigitnetError, require
from digitnet.files import PathLike, write_atomically
from digitnet.language import msg
from digitnet.network.trained import Trained
from digitnet.recipe import Recipe

_SUFFIXES = (".onnx", ".pt", ".pth", ".py", ".html")


def export_model(
    model: Trained | Recipe, path: PathLike, *, force: bool = False, input: str = "pixels"
) -> Path:
    suffix = Path(path).suffix.lower()
    if suffix not in _SUFFIXES:
        raise DigitnetError(
            msg(
                "{path} must end in .onnx, .pt, .py or .html. The ending chooses what to export.",
                path=path,
            )
        )
    if input != "pixels" and (input, suffix) != ("training", ".onnx"):
        raise DigitnetError(
            msg("--input must be pixels or training, and only an .onnx file can take training.")
        )
    if isinstance(model, Trained) and model.own and suffix not in (".pt", ".pth"):
        model.own.refuse()
    if isinstance(model, Trained) and suffix != ".onnx":
        model.require_classes()
    if suffix == ".py":
        from digitnet.interop.script import model_script, recipe_script

        return _write_text(
            path, recipe_script(model) if isinstance(model, Recipe) else model_script(model), force
        )
    if isinstance(model, Recipe):
        raise DigitnetError(
            msg(
                "A recipe has no weights, so it exports only as .py. For {suffix}, train it first.",
                suffix=suffix,
            )
        )
    if suffix == ".html":
        from digitnet.draw import draw_page

        return _write_text(path, draw_page(model, Path(path).stem), force)
    if suffix == ".onnx":
        require("onnx", "onnx", msg("Exporting {suffix}", suffix=suffix))
        from digitnet.interop.onnx_export import onnx_bytes

        return write_atomically(path, onnx_bytes(model, as_trained=input == "training"))
    require("torch", "torch", msg("Exporting {suffix}", suffix=suffix))
    from digitnet.interop.torch_export import state_dict_bytes

    return write_atomically(path, state_dict_bytes(model))


def _write_text(path: PathLike, text: str, force: bool) -> Path:
    """People edit scripts and pages, so one that differs is not replaced unasked."""
    if not force and Path(path).is_file() and Path(path).read_bytes() != text.encode():
        raise DigitnetError(
            msg(
                "{path} exists and differs from the new file, so it may hold your edits. Give another name, "
                "or add --force (in Python, force=True) to replace it.",
                path=path,
            )
        )
    return write_atomically(path, text.encode())
