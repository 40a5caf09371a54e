"""The formats of a graph. Each reader hands nodes and edges to one ``GraphBuilder``."""
