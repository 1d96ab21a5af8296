"""The rows that `dump` owes for a tape's launches, worked out from docs/format.md."""

from support.tapefile import GRAPH, NOT_SAMPLED, NOT_TIMED, SHAPES, WITH_GPU_TIMES

TIMINGS = "not_timed timed unfinished pool_empty context_gone driver_error rough not_sampled"
SITE_COLUMNS = "tid device stream api driver_api result registers static_shared_bytes"
UNKNOWN = "node host_ns driver_ns own_ns gpu_start_ns gpu_ns queue_ns weight window text"


def site_columns(site):
    row = {name: getattr(site, name) for name in SITE_COLUMNS.split()}
    row |= {"kind": "kernel", "name": site.name, "thread": site.thread_name}
    row |= {"graph": site.graph or None, "count": site.kernel_count}
    if site.kind == GRAPH:
        row |= {"kind": "graph", "name": f"graph {site.graph}"}
    for shape in SHAPES:
        sizes = getattr(site, shape)
        for axis, size in zip("xyz", sizes, strict=True):
            row[f"{shape}_{axis}"] = size if any(sizes) else None
    return row | {"dynamic_shared_bytes": site.dynamic_shared_bytes if any(site.grid) else None}


def outcome_columns(outcome):
    row = {"timing": TIMINGS.split()[outcome.timing], "weight": outcome.weight or None}
    if outcome.timing in WITH_GPU_TIMES:
        row |= {"gpu_start_ns": outcome.gpu_start_ns, "gpu_ns": outcome.gpu_ns}
    return row


def call_columns(launch):
    direct = launch.site.api == launch.site.driver_api
    row = {"host_ns": launch.host_ns, "own_ns": launch.own_ns, "window": launch.window or None}
    apart_ns = max(0, launch.host_ns - launch.runtime_ns) if launch.runtime_ns else None
    row["driver_ns"] = launch.host_ns if direct else apart_ns
    if launch.timing in WITH_GPU_TIMES:
        returned_ns = launch.host_start_ns + launch.host_ns + launch.own_ns
        row["queue_ns"] = max(0, launch.gpu_start_ns - returned_ns)
    return row


def launch_rows(tape):
    """In the order of `by_launch`. Names stay mangled."""
    rows = []
    for launch_id, launch in enumerate(tape.launches):
        common = dict.fromkeys(UNKNOWN.split())
        common |= {"host": tape.host, "pid": tape.pid, "rank": tape.rank}
        common |= {"launch_id": launch_id, "host_start_ns": launch.host_start_ns}
        rows.append(
            common | site_columns(launch.site) | outcome_columns(launch) | call_columns(launch)
        )
        timing = TIMINGS.split()[NOT_TIMED if launch.timing == NOT_TIMED else NOT_SAMPLED]
        for node, site in enumerate(launch.site.nodes):
            if site:
                rows.append(common | site_columns(site) | {"node": node, "timing": timing})
        for kernel in launch.kernels:
            own = site_columns(kernel.site) | outcome_columns(kernel)
            rows.append(common | own | {"node": kernel.node})
    return rows


def by_launch(rows):
    """The launches among `dump`'s rows, in order, with each graph before its kernels."""
    launches = [row for row in rows if row["launch_id"] is not None]
    return sorted(launches, key=lambda row: (row["launch_id"], row["node"] is not None))
