"""--verify: runs the source and the written model in their real runtimes, and explains a difference."""
