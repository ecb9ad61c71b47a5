"""Arrays and frames whose rows lie on Spark. `docs/architecture.md` has the map."""
