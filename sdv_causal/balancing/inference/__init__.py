"""The doubly robust core that every design shares, and its intervals."""
