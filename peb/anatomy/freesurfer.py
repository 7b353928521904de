"""FreeSurfer's folder of subjects: the caller's, or else MNE's."""

from os import PathLike
from pathlib import Path

import mne

type SubjectsDir = str | PathLike[str] | None


def checked_subjects_dir(given: SubjectsDir) -> Path | None:
    """The folder that the caller gave, as an absolute path; refused if there is none of that name."""
    if not given:
        return None
    if not (folder := Path(given).expanduser().absolute()).is_dir():
        raise FileNotFoundError(f"subjects_dir is {given}, which is no folder; name that of FreeSurfer's subjects.")
    return folder


def subjects_root(given: SubjectsDir) -> Path | None:
    """Where to look for a subject. MNE's ``SUBJECTS_DIR`` counts only if none is `given`, and may be stale."""
    name = given or mne.get_config("SUBJECTS_DIR")
    return Path(name).expanduser() if name else None


def anatomy_files(subject: str, subjects_dir: SubjectsDir, atlas: str | None = None) -> list[Path]:
    """Where a subject's cortex labels, registered spheres and `atlas` are, or would be."""
    paths = ["label/lh.cortex.label", "label/rh.cortex.label", "surf/lh.sphere.reg", "surf/rh.sphere.reg"]
    paths += [f"label/lh.{atlas}.annot", f"label/rh.{atlas}.annot", f"mri/{atlas}+aseg.mgz"] if atlas else []
    return [Path(subjects_dir, subject, path) for path in paths] if subjects_dir and subject else []
