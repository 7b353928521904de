from dataclasses import dataclass, fields, make_dataclass
from typing import get_args, get_type_hints

import h5py
import numpy as np
import pytest

import peb
from peb.group import Group, GroupPriors
from peb.group.members import Member
from peb.io import schema, storage
from peb.io.schema import Entry, Format, Several

# What belongs to one session, and to no file.
UNSAVED = {"subjects_dir", "matches", "validator"}


def unsaved(cls, record):
    """The attributes of `cls` and of its parts that `record` leaves out."""
    classes = get_type_hints(cls)
    left = classes.keys() - {entry.attribute for entry in record.values()} - {"solver"}
    for attribute, form, _ in record.values():
        if isinstance(form, Several):
            left |= unsaved(get_args(classes[attribute])[0], form.record)
        elif isinstance(form, dict):
            left |= unsaved(classes[attribute], form)
    return left


@pytest.mark.parametrize(
    ("cls", "kind"),
    [
        (peb.Inversion, schema.INVERSION),
        (GroupPriors, schema.GROUP_PRIORS),
        (Group, schema.GROUP),
        (Member, schema.MEMBER),
    ],
)
def test_every_field_of_a_result_has_a_stored_name(cls, kind):
    assert unsaved(cls, kind.record) <= UNSAVED


@dataclass
class Point:
    xyz: np.ndarray


def test_renaming_a_field_changes_no_file(tmp_path):
    renamed = make_dataclass("Renamed", [("position", np.ndarray)])
    for cls in (Point, renamed):
        kind = Format("point", {"stored": Entry(fields(cls)[0].name, np.ndarray)})
        storage.write(cls(np.arange(3)), kind, tmp_path / cls.__name__, overwrite=False)
    with h5py.File(tmp_path / "Renamed") as file:
        assert list(file) == ["stored"]
    assert storage.read(renamed, kind, tmp_path / "Point").position.tolist() == [0, 1, 2]


def test_a_name_that_a_file_lacks_is_damage_unless_its_entry_says_what_to_read(tmp_path):
    before = {"xyz": Entry("xyz", np.ndarray)}
    storage.write(Point(np.arange(3)), Format("point", before), tmp_path / "a.h5", overwrite=False)
    wider = make_dataclass("Wider", [("xyz", np.ndarray), ("band", tuple)])
    with pytest.raises(OSError, match=r"damaged.*band"):
        storage.read(wider, Format("point", before | {"band": Entry("band", tuple)}), tmp_path / "a.h5")
    after = Format("point", before | {"band": Entry("band", tuple, absent=[8, 13])})
    assert storage.read(wider, after, tmp_path / "a.h5").band == (8, 13)
