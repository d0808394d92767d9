"""Saving and loading: the manifest, and what the user is told when a file cannot be used."""

import json
import platform
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

from qmodels.errors import InputError
from qmodels.files import replacing
from qmodels.model.protocol import QuantileModel
from qmodels.model.wrappers import innermost
from qmodels.registry import DISTRIBUTION, is_built_on_base
from qmodels.storage.archive import MANIFEST, Archive, Refusal, write_archive
from qmodels.storage.classes import Entry, find_classes, origins
from qmodels.storage.graph import Decoder, Encoder

FORMAT = "qmodels"
FORMAT_VERSION = 1
LIBRARIES = (DISTRIBUTION, "formulaic", "numba", "numpy", "pandas", "scikit-learn", "scipy")
_FOREIGN = "It is not a model file, which only qmodels.save and `qmodels fit` write."


class ModelFile(NamedTuple):
    """A saved model, and the notes that were saved with it."""

    model: Any
    notes: dict[str, Any]


def save(model: Any, path: str | Path, *, notes: Mapping[str, Any] | None = None) -> None:
    """Write a fitted model to a file that holds no code. `notes` is any dict that JSON can hold.

    The file is read back before it replaces an older one, so whatever saves will also load.
    """
    _check_model(model)
    encoder, name = Encoder(), type(model).__name__
    try:
        root = encoder.encode(model, name)
    except RecursionError:
        raise InputError(f"{name} cannot be saved: a list or dict in it holds itself.") from None
    manifest = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "libraries": _versions(encoder.classes.entries),
        "columns": _column_names(model),
        "notes": _check_notes(notes),
        "classes": encoder.classes.entries,
        "objects": encoder.objects,
        "model": root,
    }
    with replacing(path) as draft:
        write_archive(draft, manifest, encoder.arrays)
        try:
            if draft.is_file():  # A pipe cannot be read back.
                _read(draft, encoder.classes.own_classes())
        except Exception as error:
            raise InputError(
                f"{name} cannot be saved, since it would not load again: {_reason(error)}"
            ) from error


def load(path: str | Path, *, trusted: Iterable[type] = ()) -> Any:
    """The model in a file that `save` wrote. No code from the file is run.

    `trusted` lists the model's classes that no plugin registers, such as one from your own script.
    """
    return read_model_file(path, trusted=trusted).model


def read_model_file(path: str | Path, *, trusted: Iterable[type] = ()) -> ModelFile:
    """Like `load`, but with the file's notes."""
    if not Path(path).is_file():
        raise InputError(f"There is no file {str(path)!r}. Check the path of the model.")
    try:
        return _read(Path(path), [trusted] if isinstance(trusted, type) else trusted)
    except Refusal as refusal:
        raise InputError(f"{path} cannot be loaded. {refusal}") from None
    except PermissionError:
        raise
    except ImportError as error:
        raise InputError(f"{path} needs a package that is missing: {error}. Install it.") from error
    except MemoryError as error:
        raise InputError(f"{path} is damaged, or needs more memory than is free.") from error
    except Exception as error:
        # Damage can surface as any error of zipfile, zlib, json, NumPy or a model's own checks.
        raise InputError(
            f"{path} is damaged or cut short ({_reason(error)}). Copy or save it again."
        ) from error


def _read(path: Path, trusted: Iterable[type]) -> ModelFile:
    with path.open("rb") as file:
        if not b"PK\x03\x04".startswith(file.read(4)):
            raise Refusal(_FOREIGN)
        with ZipFile(file) as zipped:
            archive = Archive(zipped, path)
            manifest = archive.manifest() if MANIFEST in zipped.namelist() else {}
            _check_format(manifest)
            classes = find_classes(manifest["classes"], trusted)
            decoder = Decoder(archive, classes, not origins(manifest["classes"]))
            for record in manifest["objects"]:
                decoder.add(record)
            model = decoder.decode(manifest["model"])
    _check_model(model)
    return ModelFile(model, {**manifest["notes"]})


def _check_format(manifest: Any) -> None:
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise Refusal(_FOREIGN)
    if manifest["version"] not in range(1, FORMAT_VERSION + 1):
        raise Refusal(
            f"It has format version {manifest['version']!r}, and this release reads up to "
            f"{FORMAT_VERSION}. If a newer one wrote it, upgrade {DISTRIBUTION}."
        )


def _check_model(model: Any) -> None:
    if isinstance(model, type) or not isinstance(innermost(model), QuantileModel):
        raise InputError(
            f"A {type(model).__name__} is not a model with fit and predict_quantiles. "
            "Write qmodels.save(model, path)."
        )
    if is_built_on_base(model) and not model.__sklearn_is_fitted__():
        raise InputError(f"This {type(model).__name__} is not fitted. Call fit before saving it.")


def _check_notes(notes: Mapping[str, Any] | None) -> dict[str, Any]:
    try:
        return json.loads(json.dumps({**(notes or {})}))
    except (TypeError, ValueError) as error:
        raise InputError(f"notes must be a dict that JSON can hold: {error}") from None


def _column_names(model: Any) -> list[str]:
    if hasattr(model, "schema_"):
        return [str(column.name) for column in model.schema_.columns]
    return [str(name) for name in getattr(model, "feature_names_in_", ())]


def _versions(classes: list[Entry]) -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in [*LIBRARIES, *(one["distribution"] for one in classes if "distribution" in one)]:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


def _reason(error: Exception) -> str:
    """Short, and with no control character from the file to reach a terminal."""
    text = str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
    return "".join(letter if letter.isprintable() else " " for letter in text[:400])
