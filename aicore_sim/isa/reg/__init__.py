"""Register functions of arch 3510: their recorded form, their instructions and their arithmetic."""
