"""Races sqarrow against other tools. Start it with benches/run."""
