"""What each kind of study estimates from the balanced rows."""
