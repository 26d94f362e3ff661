"""What a run leaves behind: its findings, its event record and their file format."""
