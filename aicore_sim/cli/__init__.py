"""The command line: parse arguments, call the library, print. Commands import the library only when they run."""
