"""Where a run's rows go, and the proof that they are the right ones."""
