"""The engine for linked tables and sequences: a row reads its parents and its earlier siblings."""

# SDV loads its add-ons as it is imported, so it must start before any module of this folder.
import sdv  # noqa: F401
