"""The benchmarks. `docs/performance.md` has their methods and their current figures."""
