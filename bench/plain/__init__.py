"""The programs of `loops`: plain Python loops, written without regard to what Weld does well."""
