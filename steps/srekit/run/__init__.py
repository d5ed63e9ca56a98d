"""Outputs, their cache, jobs and launchers. Nothing here knows of speech."""
