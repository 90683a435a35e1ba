"""A policy as one self-contained model: normalisation, bounds, masks and recurrent state are inside."""

import re
import tempfile
from pathlib import Path
from typing import Any

from rlrun import backend
from rlrun.errors import InputError
from rlrun.runs.files import write_atomically
from rlrun.runs.folder import Run
from rlrun.training.rebuilding import rebuild_acting
from rlrun.training.saved_policy import SavedPolicy


def _identifiers(names: list[str]) -> list[str]:
    """A signature's names are Python identifiers."""
    plain = [
        "mask" if name == "mask/action" else re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII).lower() for name in names
    ]
    return [name if plain.count(name) == 1 else f"{name}_{index}" for index, name in enumerate(plain)]


def export(run: Run, form: str, out: Path, best: bool = False) -> dict[str, Any]:
    """Writes a `litert` file or a `savedmodel` folder, and returns its inputs' and outputs' shapes and types."""
    saved = SavedPolicy.load(run, best)
    if form == "litert" and not saved.model.content:
        raise InputError("LiteRT lacks one of this network's layers; export it with --format savedmodel")
    if form == "litert" and out.is_dir():
        raise InputError(f"{out} is a folder; a LiteRT model is one file, such as policy.tflite")
    if (
        form == "savedmodel"
        and out.exists()
        and not (out / "saved_model.pb").exists()
        and (out.is_file() or any(out.iterdir()))
    ):
        raise InputError(f"{out} exists and is not a SavedModel; choose a new folder")
    out.parent.mkdir(parents=True, exist_ok=True)
    acting, tf = rebuild_acting(run, saved.layout), backend.import_tensorflow()
    from rlrun.training.acting import convert

    layout, carry = saved.layout, ["carry"] * bool(saved.model.carry_size)
    # Noise is an input only of an agent that has no deterministic way to act.
    noise = ["noise"] * ("noise" in acting.inputs and "deterministic" not in acting.inputs)
    names, output_names = [*layout.inputs, *carry, *noise], _identifiers([*layout.samples, *carry])

    def policy(*arrays: Any) -> dict[str, Any]:
        given = {name: tf.constant(value) for name, value in saved.held.items()} | {"deterministic": tf.constant(True)}
        given["noise"] = tf.fill([tf.shape(arrays[0])[0], saved.model.noise_size], 0.5)
        results = acting.apply(given | dict(zip(names, arrays, strict=True)))
        return dict(zip(output_names, results[: len(layout.actions)] + results[-1:] * len(carry), strict=True))

    specs = [
        tf.TensorSpec(acting.specs[name].shape, acting.specs[name].dtype, plain)
        for name, plain in zip(names, _identifiers(names), strict=True)
    ]
    module = tf.Module()
    module.policy = tf.function(policy, input_signature=specs, autograph=False)
    function = module.policy.get_concrete_function()
    with tempfile.TemporaryDirectory() as scratch, backend.quiet():
        tf.saved_model.save(module, str(out) if form == "savedmodel" else scratch, signatures=function)
        if form == "litert":
            write_atomically(out, convert(tf.lite.TFLiteConverter.from_saved_model(scratch)))

    def described(tensors: dict[str, Any]) -> dict[str, Any]:
        return {name: {"shape": [None, *each.shape[1:]], "dtype": each.dtype.name} for name, each in tensors.items()}

    return {
        "step": saved.step,
        "inputs": described({spec.name: spec for spec in specs}),
        "outputs": described(function.structured_outputs),
    }
