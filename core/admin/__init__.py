"""Each thing that an operator or a person can do, written once for every surface."""
