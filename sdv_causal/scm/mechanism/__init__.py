"""One column's distribution given its parents: a base, and what adjusts it."""
