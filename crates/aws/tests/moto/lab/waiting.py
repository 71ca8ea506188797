import time

from botocore.exceptions import ClientError


def eventually(look, seconds=60):
    """Returns the first true value that look gives. It may fail until then."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            value = look()
            assert value, f"it is still {value!r}"
            return value
        except (AssertionError, ClientError, LookupError, OSError, ValueError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)


def becomes(look, expected):
    def check():
        actual = look()
        assert actual == expected, f"\n{actual}\nis not\n{expected}"
        return True

    eventually(check)
