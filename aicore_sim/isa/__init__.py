"""What each instruction is: its operands, the bytes it touches and its arithmetic."""
