"""The softmax family. A statistic of a row, its sum or its maximum, fills one 32-byte block."""
