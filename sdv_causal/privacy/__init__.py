"""Who the rows are about, and what must not be given away of them."""
