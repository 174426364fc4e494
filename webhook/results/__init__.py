"""Finished results, as plain data. The engine makes them, and `report` prints them."""
