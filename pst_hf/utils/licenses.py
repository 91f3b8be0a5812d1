"""The Hub's names for licences, checked before training so that the upload does not fail on one after it."""

import logging
import re

from pst_hf.errors import unknown_name

logger = logging.getLogger(__name__)

# The common ones of https://huggingface.co/docs/hub/repositories-licenses, a list that grows.
_CREATIVE_COMMONS = [f"cc-by{terms}-4.0" for terms in ("", "-sa", "-nd", "-nc", "-nc-sa", "-nc-nd")]
COMMON_LICENSES = (
    *("apache-2.0", "mit", "bsd", "bsd-2-clause", "bsd-3-clause", "isc", "mpl-2.0", "unlicense", "cc", "cc0-1.0"),
    *("gpl", "gpl-2.0", "gpl-3.0", "agpl-3.0", "lgpl", "lgpl-2.1", "lgpl-3.0", "openrail", "unknown", "other"),
    *_CREATIVE_COMMONS,
)


def hub_license(name: str) -> str:
    """Return the Hub's spelling of a licence, such as `apache-2.0` for "Apache License 2.0"."""
    if known := next((each for each in COMMON_LICENSES if _letters(each) == _letters(name)), None):
        return known
    if not re.fullmatch(r"[a-z0-9.+-]+", name):
        raise unknown_name("license", name.lower(), COMMON_LICENSES)
    logger.warning(f"The Hub will refuse the upload unless it knows the license {name!r}, which is not a common one.")
    return name


def _letters(name: str) -> str:
    return re.sub(r"\blicen[cs]e\b|\bversion\b|v(?=\d)|\.0$|[\s_-]", "", name.strip().lower())
