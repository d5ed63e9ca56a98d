"""The parts of a system, each with its typed settings. None of them knows of folders or tables."""
