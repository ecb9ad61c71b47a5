"""Split annotations: matching calls with them, and splitting Python's objects."""
