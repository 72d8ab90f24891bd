"""A real Hadoop cluster with MemLoop on one machine, for the demo, the tests and the benchmarks."""
