"""Statistics for `bench/bootstrap`."""
