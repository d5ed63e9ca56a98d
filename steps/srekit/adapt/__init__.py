"""Fitting a trained model to a user's audio."""
