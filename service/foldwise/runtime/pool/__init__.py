"""Worker processes, and the scheduler that shares them out."""
