"""Model files: a zip of one JSON manifest and `.npy` arrays, from which no code is run."""

from qmodels.storage.model_file import FORMAT_VERSION, ModelFile, load, read_model_file, save

__all__ = ["FORMAT_VERSION", "ModelFile", "load", "read_model_file", "save"]
