"""Lists folders: the Kaldi data directories and trials that a recipe runs on."""
