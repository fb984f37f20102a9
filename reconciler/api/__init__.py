"""What the commands do, with no terminal in it. It is internal, and may change in any release."""
