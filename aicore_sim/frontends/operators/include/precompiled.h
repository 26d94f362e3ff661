// Stands for each toolkit header whose contents have been read already.
