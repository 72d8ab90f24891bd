"""Local clusters that are set up as unusual sites are. Each is a kind for `cluster.running`."""
