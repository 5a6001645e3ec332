"""The command line: one module to a command, each a thin front on `digitnet.api`."""
