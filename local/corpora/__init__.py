"""Readers of NIST's and LDC's corpora, and the roles that the papers give them. docs/corpora.md has the layouts."""
