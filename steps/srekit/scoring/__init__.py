"""What is done with the scores of any back end: normalisation, adaptation, calibration and fusion."""
