"""Programs for `bench/split`."""
