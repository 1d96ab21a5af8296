"""Writes each fuzz target's seeds and dictionary into a folder, from the files of other tests."""

import gzip
import json
import re
import sys
from pathlib import Path

from command import hung_job, ideal_job, meeting_ranks, scheduled_blocks, stepping
from command import test_import_tables as tables
from command import test_import_traces as traces
from command.driver import copied, launch, replay
from command.profilers import (
    NCU_HEADER,
    event,
    ncu_details,
    ncu_launch,
    sample,
    table,
    write_nsys,
)
from support import tapefile as tf
from support.modelled_job import MAIN, MS, SIDE, US, Job

ROOT = Path(__file__).parents[2]
NEXT_TAPE, NEXT_SEGMENT = b"<next tape>", b"<next segment>"  # as in tape.c
MOST_BYTES = 1 << 14


def kernel_names():
    """Short ones, since every byte of a seed is a place to mutate."""
    names = {name for row in tables.rows_of("spellings.csv")[1:] for name in row}
    return sorted(name for name in names if 40 < len(name) < 250)[::4]


def folder_of(tapes):
    return NEXT_TAPE.join(tf.encode(tape, 40) for tape in tapes)


def hung_jobs():
    plants = [
        lambda rank: rank.kernel("spin", hung_job.NEVER, line=77),
        lambda rank: rank.sleep(),
        lambda rank: rank.stick(),
        lambda rank: rank.sync(None).die(),
        lambda _: {"size": 8},
        lambda _: False,
    ]
    for number, act in enumerate(plants):
        job = hung_job.Job(2 + number % 2, list(hung_job.EVIDENCE)[number % 3 - 1])
        yield hung_job.train(job, 4, hung_job.at(1, 2, act), sizes=(64, 128)).play()


def slow_ranks():
    def ring(rank):
        return [("Send", (rank + 1) % 3), ("Recv", (rank - 1) % 3)]

    def sleepy(rank, _):
        rank.sleep(5 * MS * rank.number)
        rank.compute()

    for work, sends in (meeting_ranks.slower_on(1), False), (sleepy, False), (sleepy, True):
        ranks = meeting_ranks.Ranks(3)
        ranks.steps(work, 8, (lambda own=ranks: own.meet(ring)) if sends else None)
        for rank in ranks:
            rank.tape.host = f"node{rank.number // 2}"
        yield [rank.tape for rank in ranks]


def slow_calls():
    job = ideal_job.Job(2, places=16)
    job.launches(40, 50 * US)
    job.launch(**ideal_job.descheduled(3 * MS))
    job.join(ideal_job.OTHER)
    job.allocate(2 * MS)
    job.launch(host_ns=2 * MS)
    job.record()
    job.sync()
    job.pause(5 * MS)
    job.launches(10)
    return job.tape()


def faulted():
    tapes = hung_job.train(hung_job.Job(2), 3, hung_job.at(1, 2, lambda rank: rank.sleep())).play()
    last = tapes[1].launches[-1]
    seen_ns = last.host_start_ns + MS
    tapes[1].progress.append(
        tf.progress(len(tapes[1].launches) - 1, tf.FAULTED, seen_ns, result=700)
    )
    return tapes


def troubled_jobs():
    """Each has findings of `report`."""

    def allocating(job):
        job.read_card(sm_mhz=900, throttle_reasons=8, other_processes=2)
        job.call(tf.FREE, "cuMemFree_v2", MS, stream=None, bytes=10**9)
        job.call(tf.ALLOC, "cuMemAlloc_v2", 4 * MS, line=5, stream=None, bytes=10**9)
        job.layers(2)

    def crowded(job):
        for turn in range(4):
            if turn % 2:
                job.wait(SIDE, MAIN)
                job.launch("narrow", 500 * US, SIDE, grid=(8, 1, 1))
            job.launch("victim", 500 * US * (1 + turn % 2))
            job.wait(MAIN, SIDE)

    def waiting(job):
        job.spend(3 * MS, asleep=True)
        job.copy(1 << 24, MS, source=tf.PAGEABLE)
        job.layers(2)
        job.item(line=7)

    for odds, step in (1, allocating), (1, crowded), (2, waiting):
        job = Job(odds)
        yield job.steps(10, lambda _, job=job, step=step: step(job)).tape


def captured():
    blocks = scheduled_blocks.schedule([(1 + n % 7) * 64 * US for n in range(200)])
    return scheduled_blocks.add(
        scheduled_blocks.tape_of(blocks), "probed", blocks[:150], grid=(200, 1, 1)
    )


def unmarked_steps():
    job = stepping.Job()
    for step in range(12):
        job.upload()
        job.launch("embed", "gemm", "norm", "gemm", "loss")
        job.read_back(5 * MS if step == 8 else 20 * US)
    return job.tape


def long_tape():
    """The released one's summaries, and two short segments."""
    head = ROOT / "tests/golden/format1_long/long.ktape"
    (summary,) = tf.frames(head.read_bytes())
    first, second, *_ = tf.split(slow_calls(), 25)
    summary["frame"][0] |= {"segment": 0, "sequence": 0, "first_launch": 0}
    first["frame"][0] |= {"segment": 1, "continued": 1}
    second["frame"][0] |= {"segment": 2}
    return NEXT_SEGMENT.join(map(tf.encode_frame, (summary, first, second)))


def tape_seeds(_):
    for path in sorted((ROOT / "tests/golden").glob("*.ktape")):
        yield path.read_bytes()
    yield long_tape()
    yield from map(folder_of, [*hung_jobs(), faulted(), *slow_ranks()])
    named = [launch(name, at_ns=n * MS) for n, name in enumerate(kernel_names()[:12])]
    graphs = [replay(["a", None, "b"], frames_late=2), copied("ab", [64, 96], MS, weight=3)]
    yield folder_of([tf.Tape(named), tf.Tape(graphs * 3 + named[1:])])
    for tape in slow_calls(), unmarked_steps(), captured(), *troubled_jobs():
        yield folder_of([tape])


def saved_forms(name):
    yield sample(name)
    yield from (save(tables.rows_of(name)[:5]) for save in tables.SAVED.values())


def nsys_csv_seeds(_):
    yield from saved_forms("nsys_summary.csv")
    yield from saved_forms("nsys_trace.csv")
    yield from tables.BAD.values()
    header = ["Total Time (us)", "Instances", "GridXYZ", "BlockXYZ", "Category", "Name"]
    for name in kernel_names():
        yield table([header, ["1.5", 3, "4 2 1", "128 1 1", "CUDA_KERNEL", name]])


def ncu_csv_seeds(_):
    yield from saved_forms("ncu.csv")
    for name in kernel_names():
        yield ncu_details([(name, "1.50"), ("k", "n/a")], "us", "Duration")
    metrics = ["gpu__time_duration.sum", "device__attribute_display_name"]
    units = [""] * len(NCU_HEADER) + ["usecond", ""]
    yield table([NCU_HEADER + metrics, units, [*ncu_launch(0, "k"), "1,234.56", "A GPU"]])


def torch_seeds(_):
    more = {"baseTimeNanoseconds": 10**18, "distributedInfo": {"rank": 1, "world_size": 2}}
    whole = traces.trace(traces.EVENTS, cuda_driver_version=13000, **more)
    yield from (whole, whole.encode("utf-16"), gzip.compress(whole.encode(), mtime=0))
    yield from traces.BAD_TRACES.values()
    for name in kernel_names()[:8]:
        yield json.dumps([event("Kernel", name, 1, 2), event("Runtime", "cudaLaunch", 0, 1)])


def nsys_sqlite_seeds(folder):
    path = folder / "export"
    for script in "", *traces.BAD_EXPORTS.values():
        small = f"{script}; PRAGMA page_size = 512; VACUUM"
        write_nsys(path, traces.STRINGS, small, **traces.TABLES)
        yield path.read_bytes()
        path.unlink()


# Each target's seeds, and the sources whose short strings make its dictionary.
TARGETS = {
    "tape": (tape_seeds, "analyze/comms/transfer.c analyze/settings.c analyze/call_site.c"),
    "nsys_csv": (nsys_csv_seeds, "import/nsys_csv.c import/tables.c analyze/spelling.c"),
    "ncu_csv": (ncu_csv_seeds, "import/ncu_csv.c import/tables.c analyze/spelling.c"),
    "torch": (torch_seeds, "import/torch.c import/calls.c"),
    "nsys_sqlite": (nsys_sqlite_seeds, "import/nsys_sqlite.c import/calls.c"),
}


def dictionary(sources):
    text = "".join((ROOT / "src" / name).read_text() for name in sources.split())
    strings = re.findall(r'"((?:[^"\\\n]|\\.)*)"', text)
    words = {word for string in strings for word in string.split("|")}
    return "".join(
        f'"{word}"\n' for word in sorted(words) if re.fullmatch(r"[ -\[\]-~]{2,32}", word)
    )


def main(target, folder):
    make, sources = TARGETS[target]
    (folder / "seeds").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(make(folder)):
        data = seed.encode() if isinstance(seed, str) else seed
        if len(data) <= MOST_BYTES:
            (folder / "seeds" / f"{number:03}").write_bytes(data)
    (folder / "words").write_text(dictionary(sources))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
