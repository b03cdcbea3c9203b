"""Measures Perch beside its peers, in the same run. See __main__.py."""
