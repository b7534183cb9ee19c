"""`compass run` gives its program the mail, so a connected folder's hooks must take none."""

import os

MARK = {"COMPASS_RUN": "1"}


def is_under_run() -> bool:
    return MARK.items() <= os.environ.items()
