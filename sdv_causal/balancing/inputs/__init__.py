"""From the user's table and arguments to the numbers of a study."""
