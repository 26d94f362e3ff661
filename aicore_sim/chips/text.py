"""Turn a file that a user saved into text."""


def decode_text(data: bytes) -> str:
    """By its byte-order mark, or else as UTF-8, GB18030 (a superset of GBK) or Latin-1. Line ends become ``\\n``."""
    from bs4.dammit import UnicodeDammit  # slow to import

    if not data:  # which the library would log as undecodable
        return ""
    text = UnicodeDammit(data, user_encodings=["utf-8", "gb18030", "latin-1"]).unicode_markup or ""
    return text.replace("\r\n", "\n").replace("\r", "\n")
