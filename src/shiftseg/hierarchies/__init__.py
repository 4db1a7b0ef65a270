"""From an image to its `Hierarchy`, and what a user does with one: cut, steer and save it."""
