"""The benchmark's driver: it runs the programs that `make bench` built, and reports."""
