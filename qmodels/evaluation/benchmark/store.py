"""Finished trials on disk, under keys that change with anything that could change them."""

import uuid
from pathlib import Path
from tempfile import TemporaryFile
from zipfile import BadZipFile

import joblib
import numpy as np

from qmodels.errors import InputError
from qmodels.evaluation.benchmark.provenance import model_digest
from qmodels.evaluation.harness.trial import Job, Trial


def trial_keys(jobs: list[Job], data_fingerprint: str) -> dict[Job, str]:
    """The keys of one model's jobs on one data set."""
    try:
        model = model_digest(jobs[0].template)
    except Exception:
        # What cannot be described cannot be recognised again, so it is always run afresh.
        model = uuid.uuid4().hex
    return {
        job: joblib.hash([data_fingerprint, model, job.fold, job.steps, job.levels], "sha1")
        for job in jobs
    }


class Store:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=self.folder).close()
        except OSError as error:
            raise InputError(f"Cannot keep results in {folder}: {error.strerror}.") from None

    def read(self, key: str) -> Trial | None:
        """None if the trial was never finished, or its file is damaged."""
        try:
            with self._path(key).open("rb") as file, np.load(file) as saved:
                seconds, warnings = saved["seconds"].tolist(), saved["warnings"].tolist()
                return Trial(saved["predictions"], seconds[0], seconds[1], warnings)
        except OSError, EOFError, KeyError, ValueError, BadZipFile:
            return None

    def write(self, key: str, trial: Trial) -> None:
        # Renaming a whole draft keeps two runs that share a folder from reading half a file.
        draft = self._path(f".{uuid.uuid4().hex}")
        try:
            np.savez(
                draft,
                predictions=trial.predictions,
                seconds=[trial.fit_seconds, trial.predict_seconds],
                warnings=np.array(trial.warnings, dtype=str),
            )
            draft.replace(self._path(key))
        except OSError as error:
            raise InputError(f"Cannot keep results in {self.folder}: {error.strerror}.") from None
        finally:
            draft.unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.npz"
