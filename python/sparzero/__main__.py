"""`python -m sparzero` is the `spar` command."""

from sparzero._programs import spar

spar()
