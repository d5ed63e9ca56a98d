"""What each stage does, and where in the work folder. A stage adds only batching, jobs and files to the parts."""
