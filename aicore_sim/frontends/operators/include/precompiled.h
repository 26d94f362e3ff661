// Stands for each toolkit header whose contents are in toolkit.h, which has been read already.
