"""Decoding across people: transformers that bring each person, seen in training or not, into a common space."""

from peb.predict.people.hyperalignment import Hyperalignment
from peb.predict.people.rows import with_people
from peb.predict.people.xdawn import RecentredXdawn

__all__ = ["Hyperalignment", "RecentredXdawn", "with_people"]
