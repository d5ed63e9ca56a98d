"""What steps run on: settings, up-to-date checks and jobs."""
