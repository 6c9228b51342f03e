"""Finds and indexes what folders of extensions declare."""
