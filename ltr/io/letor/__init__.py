"""LETOR, MSLR and SVMrank text."""
