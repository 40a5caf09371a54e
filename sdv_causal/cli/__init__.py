"""The ``sdv-causal`` command, a thin layer over the Python interface."""
