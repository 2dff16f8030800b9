"""A symbolic array, on which each operation of the array libraries is defined once."""
