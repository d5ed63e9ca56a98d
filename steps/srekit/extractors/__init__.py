"""From audio to what a back end takes: statistics, i-vectors, or vectors that were made elsewhere."""
