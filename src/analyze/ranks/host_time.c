#include "analyze/ranks/host_time.h"

#include "analyze/memory.h"
#include "analyze/saturate.h"

/* Threads' records interleave loosely, so they are sorted a window at a time. Calls that follow
 * closely are joined into runs first, which leaves few to sort. */
enum { MOST_RUNS = 1 << 16, HELD_RUNS = MOST_RUNS / 2, MOST_SITES = 256 };
enum { SHORT_GAP_NS = 50000, LONG_GAP_NS = 500000 };

typedef struct {
    int64_t start_ns, end_ns;
    int64_t gaps_ns; /* inside it */
    bool blind;      /* calls are missing after it */
    /* Of its first call that a stall can be named by; `name` is NULL if it has none. */
    const char *name;
    const kerntape_location *stack, *python;
    int64_t gap_ns, off_cpu_ns;
} run;

typedef struct {
    const char *name;
    kt_stall stall;
    int64_t shown_ns; /* the longest with a stack, which these two are of */
    const kerntape_location *stack, *python;
} site;

struct kt_host_time {
    kt_job *job;
    kt_process *process;
    size_t count;
    int64_t tid;        /* of the last run */
    int64_t reached_ns; /* 0 where it is not known */
    int64_t unnamed_ns; /* long gaps since the last call with a name */
    size_t column;
    int64_t *ends_ns; /* of the columns, on its own clock; the last never ends */
    size_t site_count;
    /* These are large, and not cleared. */
    site sites[MOST_SITES];
    run runs[MOST_RUNS];
};

kt_host_time *kt_host_time_new(kt_job *job, kt_process *process)
{
    kt_host_time *host = XNEW(kt_host_time);
    memset(host, 0, offsetof(kt_host_time, sites));
    host->job = job;
    host->process = process;
    size_t count = job->answer.column_count;
    process->host_ns = XCNEWVEC(double, count);
    host->ends_ns = XNEWVEC(int64_t, count);
    for (size_t i = 0; i < count; i++)
        host->ends_ns[i] = i + 1 == count
                               ? INT64_MAX
                               : kt_unaligned_ns(&job->answer.clocks.hosts[process->clock],
                                                 job->answer.columns[i].end_ns);
    return host;
}

/* Times mostly rise, so the column is seldom far from the last. */
static size_t column_at(kt_host_time *host, int64_t at_ns)
{
    while (host->column && at_ns < host->ends_ns[host->column - 1])
        host->column--;
    while (at_ns >= host->ends_ns[host->column])
        host->column++;
    return host->column;
}

/* Returns the part that is judged. */
static int64_t add_gap(kt_host_time *host, int64_t from_ns, int64_t to_ns)
{
    const kt_process *process = host->process;
    from_ns = kt_greater(from_ns, process->from_ns);
    /* No rank can wait for what follows the last collective. */
    to_ns = kt_lesser(to_ns, kt_lesser(process->to_ns, process->last_call_ns));
    if (to_ns <= from_ns)
        return 0;
    int64_t whole_ns = kt_minus(to_ns, from_ns);
    while (from_ns < to_ns) {
        size_t column = column_at(host, from_ns);
        int64_t end_ns = kt_lesser(host->ends_ns[column], to_ns);
        process->host_ns[column] += (double)kt_minus(end_ns, from_ns);
        from_ns = end_ns;
    }
    return whole_ns;
}

/* Once there is no room, a new site takes the place of the least. */
static site *site_of(kt_host_time *host, const char *name)
{
    site *least = host->sites;
    for (site *each = host->sites; each < host->sites + host->site_count; each++) {
        if (each->name == name)
            return each;
        least = each->stall.ns < least->stall.ns ? each : least;
    }
    site *new = host->site_count < MOST_SITES ? &host->sites[host->site_count++] : least;
    *new = (site){.name = name, .stall.key = kt_hash_of_text(name)};
    return new;
}

static void name_stall(kt_host_time *host, const run *after)
{
    site *at = site_of(host, after->name);
    kt_stall *stall = &at->stall;
    stall->ns += (double)host->unnamed_ns;
    stall->longest_ns = kt_greater(stall->longest_ns, host->unnamed_ns);
    stall->gap_ns = kt_plus(stall->gap_ns, after->gap_ns);
    stall->off_cpu_ns = kt_plus(stall->off_cpu_ns, after->off_cpu_ns);
    if ((after->stack || after->python) && host->unnamed_ns > at->shown_ns) {
        at->shown_ns = host->unnamed_ns;
        at->stack = after->stack;
        at->python = after->python;
    }
    host->unnamed_ns = 0;
}

static void take_run(kt_host_time *host, const run *next)
{
    const kt_process *process = host->process;
    int64_t gap_ns = host->reached_ns ? add_gap(host, host->reached_ns, next->start_ns) : 0;
    if (gap_ns >= LONG_GAP_NS)
        host->unnamed_ns = kt_plus(host->unnamed_ns, gap_ns);
    if (host->unnamed_ns && next->name)
        name_stall(host, next);
    if (next->start_ns >= kt_greater(host->reached_ns, process->from_ns) &&
        next->start_ns < process->to_ns)
        process->host_ns[column_at(host, next->start_ns)] += (double)next->gaps_ns;
    host->reached_ns = next->blind ? 0 : kt_greater(host->reached_ns, next->end_ns);
}

static int by_start(const void *a, const void *b)
{
    const run *left = a, *right = b;
    return left->start_ns != right->start_ns ? kt_rising(left->start_ns, right->start_ns)
                                             : left->blind - right->blind;
}

static void take_runs(kt_host_time *host, size_t held)
{
    if (!host->count)
        return;
    qsort(host->runs, host->count, sizeof *host->runs, by_start);
    for (size_t i = 0; i < host->count - held; i++)
        take_run(host, &host->runs[i]);
    memmove(host->runs, host->runs + host->count - held, held * sizeof *host->runs);
    host->count = held;
}

static run *begin_run(kt_host_time *host, int64_t start_ns, int64_t end_ns)
{
    if (host->count == MOST_RUNS)
        take_runs(host, HELD_RUNS);
    host->runs[host->count] = (run){.start_ns = start_ns, .end_ns = end_ns};
    return &host->runs[host->count++];
}

static void add_call(kt_host_time *host, const kerntape_record *call)
{
    int64_t start_ns = call->host_start_ns;
    int64_t end_ns = kt_plus(start_ns, kt_plus(call->host_ns, kt_greater(call->own_ns, 0)));
    bool is_own_time = call->kind >= KERNTAPE_ALLOC && call->kind <= KERNTAPE_CONTEXT;
    start_ns = is_own_time ? end_ns : kt_plus(start_ns, call->load_ns);
    run *last = host->count ? &host->runs[host->count - 1] : NULL;
    if (last && host->tid == call->tid && !last->blind && end_ns >= last->start_ns &&
        kt_minus(start_ns, last->end_ns) < SHORT_GAP_NS) {
        last->gaps_ns += kt_greater(kt_minus(start_ns, last->end_ns), 0);
        last->start_ns = kt_lesser(last->start_ns, start_ns); /* NCCL's call holds its launch */
        last->end_ns = kt_greater(last->end_ns, end_ns);
    } else {
        last = begin_run(host, start_ns, end_ns);
    }
    host->tid = call->tid;
    /* The recorder takes a stack at the first work after a long gap, and in a slow call. */
    bool gives_work =
        kt_is_launch(call) || call->kind == KERNTAPE_COPY || call->kind == KERNTAPE_FILL;
    if (!last->name && (gives_work || (is_own_time && call->host_ns >= LONG_GAP_NS))) {
        last->name = call->kernel ? call->kernel->name : call->api;
        last->stack = call->stack;
        last->python = call->python;
        last->gap_ns = call->gap_ns;
        last->off_cpu_ns = call->gap_off_cpu_ns;
    }
    /* So that a run's gaps fall in about the right column. */
    if (kt_minus(last->end_ns, last->start_ns) > LONG_GAP_NS)
        host->tid = KERNTAPE_UNKNOWN;
}

void kt_host_time_add(kt_host_time *host, const kerntape_record *record)
{
    kerntape_kind kind = record->kind;
    if (kt_is_launch(record) || (kt_is_call(record) && kind != KERNTAPE_POLL)) {
        if (record->node < 0 && record->host_ns >= 0 && record->host_start_ns > 0)
            add_call(host, record);
    } else if (kind == KERNTAPE_PAUSE || kind == KERNTAPE_LOSS || kind == KERNTAPE_CALL_LOSS ||
               kind == KERNTAPE_DAMAGE) {
        int64_t at_ns = record->host_start_ns; /* which damage lacks */
        if (at_ns <= 0 && host->count)
            at_ns = host->runs[host->count - 1].end_ns;
        begin_run(host, at_ns, at_ns)->blind = true;
    }
}

static int by_time(const void *a, const void *b)
{
    double left = ((const site *)a)->stall.ns, right = ((const site *)b)->stall.ns;
    return (left < right) - (left > right);
}

void kt_host_time_finish(kt_host_time *host)
{
    kt_process *process = host->process;
    take_runs(host, 0);
    qsort(host->sites, host->site_count, sizeof *host->sites, by_time);
    pthread_mutex_lock(&host->job->whole->lock);
    for (size_t i = 0; i < host->site_count && i < KT_MOST_STALLS; i++) {
        site *each = &host->sites[i];
        each->stall.site =
            kt_call_site(host->job->whole->sites,
                         &(kerntape_record){.stack = each->stack, .python = each->python});
        process->stalls[process->stall_count++] = each->stall;
    }
    kt_call_sites_forget_reader(host->job->whole->sites);
    pthread_mutex_unlock(&host->job->whole->lock);
    free(host->ends_ns);
    free(host);
}
