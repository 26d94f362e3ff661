"""A kernel's workspace: the system's part comes first, then the user's."""

SYSTEM_WORKSPACE_BYTES = 16 << 20


def is_workspace(parameter: str) -> bool:
    return "workspace" in parameter.lower().replace("_", "")
