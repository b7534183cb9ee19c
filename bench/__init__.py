"""Fan-out benchmarks. Run them with `make bench`."""
