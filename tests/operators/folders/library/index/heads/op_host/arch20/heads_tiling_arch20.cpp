#error "a source for another architecture is not compiled"
