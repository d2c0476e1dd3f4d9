"""How fast the buses went: where they lost time, and each line's speed along its route."""
