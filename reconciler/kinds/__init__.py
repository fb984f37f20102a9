"""One folder for each kind of object that azeval manages."""
