"""MNE objects to arrays, and the template head."""

from peb.forward.anatomy import template_labels, template_subjects_dir
from peb.forward.template import template_forward

__all__ = ["template_forward", "template_labels", "template_subjects_dir"]
