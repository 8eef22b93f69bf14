"""Libraries that claim to mend what a framework breaks. Each is declared in a file of its own."""

from resume_conform.adapters.remedies import guard, idempotent, remit

REMEDIES = {module.REMEDY.name: module.REMEDY for module in (guard, remit, idempotent)}
