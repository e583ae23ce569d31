"""Thin Temporal adapters over the library."""
