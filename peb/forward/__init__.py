"""Lead fields, their error, and the template head."""

from peb.forward.template import template_forward, template_labels, template_subjects_dir

__all__ = ["template_forward", "template_labels", "template_subjects_dir"]
