"""Why a number is wrong: from an element back to the lines that made it."""
