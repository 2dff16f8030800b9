"""Code for a loss of several variables: `care` makes it stable, and `arrays` writes it out."""
