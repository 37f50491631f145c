"""From labelled footage to a model file."""
