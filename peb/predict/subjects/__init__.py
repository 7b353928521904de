"""Decoding across subjects: transformers that bring each subject, seen in training or not, into a common space."""

from peb.predict.subjects.hyperalignment import Hyperalignment
from peb.predict.subjects.rows import with_people
from peb.predict.subjects.xdawn import RecentredXdawn

__all__ = ["Hyperalignment", "RecentredXdawn", "with_people"]
