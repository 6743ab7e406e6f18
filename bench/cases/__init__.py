"""The cases, in the table's order. Each one's docstring says what it times."""

from collections.abc import Callable, Iterator

from ..rows import Row
from ..workspace import Workspace
from . import cold, growth, pipeline, publish, warm

CASES: dict[str, Callable[[Workspace], Iterator[Row]]] = {
    case.__name__: case
    for case in (
        warm.warm_small,
        warm.warm_peers,
        warm.warm_python,
        warm.remount,
        cold.cold_epoch,
        cold.first_byte,
        cold.cold_large,
        cold.cold_large_direct,
        warm.warm_large,
        cold.small_cache,
        publish.publish,
        publish.small_change,
        pipeline.no_op,
        pipeline.chain,
        growth.many_files,
        growth.many_versions,
        growth.join,
    )
}
