"""Records an effect that is not an HTTP request, for `resume-conform check`.

It needs only the standard library, so the file can be copied into any environment.
"""

import http.client
import json
import os
import sys

__all__ = ["record"]


def record(name: str, /, **fields: object) -> bool:
    """Call this in place of the effect. Outside a check it does nothing and returns False."""
    address = os.environ.get("RESUME_CONFORM_STANDIN")
    if not address:
        return False
    connection = http.client.HTTPConnection(address.removeprefix("http://"))
    try:
        body = json.dumps({"name": name, "fields": fields}, default=str)
        connection.request("POST", "/.resume-conform/record", body.encode())
        if connection.getresponse().status != 200:
            raise RuntimeError(f"The check's config has no effect named {name!r}.")
    finally:
        connection.close()
    return True


if __name__ == "__main__":
    if len(sys.argv) < 2 or not all("=" in pair for pair in sys.argv[2:]):
        sys.exit('Usage: "$RESUME_CONFORM_RECORD" NAME [FIELD=VALUE]...')
    try:
        record(sys.argv[1], **dict(pair.split("=", 1) for pair in sys.argv[2:]))
    except (RuntimeError, OSError) as error:
        sys.exit(str(error))
