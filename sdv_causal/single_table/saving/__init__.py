"""A synthesizer as plain data: an allow-list of what sampling and the queries need."""
