"""The requests of each tab. A handler only translates between HTTP and the Python API."""
