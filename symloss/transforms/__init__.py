"""New losses from old, in closed form and with their free parameters kept."""
