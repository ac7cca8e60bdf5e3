"""The benchmark's driver. It runs the programs that `make bench` built, and reports their results."""
