"""Each tool's command lines, set up as its best users would."""
