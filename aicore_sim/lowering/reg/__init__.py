"""From register calls to one instruction for each register function."""
