"""Helpers for rules, lowerings and readers. They declare nothing, and no registry looks here."""
