"""Turn a file that a user saved into text."""

import codecs


def decode_text(data: bytes) -> str:
    """UTF-8, UTF-16 with its byte-order mark, or else GB18030 (a superset of GBK). Line ends become ``\\n``."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", errors="replace")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("gb18030", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")
