"""The synthesizer for one table of sequences."""

# SDV loads its add-ons as it is imported, so it must start before any module of this folder.
import sdv  # noqa: F401
