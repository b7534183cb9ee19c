from collections.abc import Sequence

from compass_core.errors import InvalidArgument
from compass_core.ids import parse_id
from compass_core.settings import Limits


def named_messages(limits: Limits, typed_ids: Sequence[str]) -> frozenset[str]:
    """A malformed id stays in, as NO_ID, to be missed like any unknown one."""
    if len(typed_ids) > limits.max_ids_per_request:
        raise InvalidArgument(
            f"The request names {len(typed_ids)} messages; the limit is "
            f"{limits.max_ids_per_request}. Nothing was changed. Split it."
        )
    return frozenset(map(parse_id, typed_ids))
