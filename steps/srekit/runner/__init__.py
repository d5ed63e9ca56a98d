"""Stamps, jobs and locks. Nothing here knows of speech."""
