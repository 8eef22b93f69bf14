"""Everything that touches a framework: the adapter interface, the worker and the adapters."""
