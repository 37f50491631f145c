"""From labelled stacks to training pictures. Whatever moves or scales one plane does so to all."""
