"""Finding typed street addresses in a register."""
