"""Version 1 of the messages, and the stubs generated from them."""
