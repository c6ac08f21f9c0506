"""treeframe against the Tree Framing paper and against other forest runtimes."""
