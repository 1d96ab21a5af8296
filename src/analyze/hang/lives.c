#include "analyze/hang/lives.h"

#include "analyze/hang/inference.h"
#include "analyze/outline.h"
#include "analyze/saturate.h"

#define SECOND_NS INT64_C(1000000000)
/* Hosts call one collective up to about this far apart, so a smaller offset is taken as none. */
#define ALIGNED_SLACK_NS (2 * SECOND_NS)
#define UNKNOWN_HEARTBEAT_NS (2 * SECOND_NS)
#define BUSY_FRAME_NS (SECOND_NS / 2)

enum { MOST_COMPARED = 65 };

int64_t kt_shared_ns(const kt_process *process, int64_t own_ns)
{
    return kt_plus(own_ns, process->offset_ns);
}

typedef struct {
    int64_t offset_ns;
    bool aligned;
    UT_hash_handle hh;
} host;

static host *host_of(host **hosts, const kt_process *process)
{
    host *found;
    HASH_FIND_STR(*hosts, process->host, found);
    if (!found) {
        found = XCNEW(host);
        HASH_ADD_KEYPTR(hh, *hosts, process->host, strlen(process->host), found);
    }
    return found;
}

/* By the oldest operations in common, since a rank at fault may have been late to the last. */
static bool compare_clocks(const kt_line *known, const kt_line *other, int64_t *offset_ns)
{
    int64_t differences[MOST_COMPARED];
    size_t count = 0;
    for (size_t i = 0; other && i < other->op_count && count < MOST_COMPARED; i++) {
        const kt_op *theirs = kt_line_op(known, other->ops[i]->sequence);
        if (theirs)
            differences[count++] = theirs->at_ns - other->ops[i]->at_ns;
    }
    if (!count)
        return false;
    qsort(differences, count, sizeof *differences, kt_by_int64);
    *offset_ns = differences[count / 2];
    return true;
}

static bool spread_over(host **hosts, const kt_channel *channel)
{
    const kt_member *anchor = NULL, *end = channel->members + channel->member_count;
    for (const kt_member *each = channel->members; each < end; each++)
        if (each->line && host_of(hosts, each->witness->process)->aligned &&
            (!anchor || each->line->op_count > anchor->line->op_count))
            anchor = each;
    bool spread = false;
    for (const kt_member *each = channel->members; anchor && each < end; each++) {
        host *own = host_of(hosts, each->witness->process);
        int64_t offset_ns;
        if (own->aligned || !compare_clocks(anchor->line, each->line, &offset_ns))
            continue;
        offset_ns = kt_plus(offset_ns, host_of(hosts, anchor->witness->process)->offset_ns);
        own->offset_ns =
            offset_ns < -ALIGNED_SLACK_NS || offset_ns > ALIGNED_SLACK_NS ? offset_ns : 0;
        spread = own->aligned = true;
    }
    return spread;
}

static void align(kt_hang *hang)
{
    host *hosts = NULL;
    const kt_witness *fullest = hang->witnesses[0];
    for (size_t i = 0; i < hang->witness_count; i++) {
        host_of(&hosts, hang->witnesses[i]->process);
        fullest = hang->witnesses[i]->op_count > fullest->op_count ? hang->witnesses[i] : fullest;
    }
    host_of(&hosts, fullest->process)->aligned = true;
    bool several = HASH_COUNT(hosts) > 1;
    for (bool spread = several; spread;) {
        spread = false;
        for (const kt_channel *channel = hang->channels; channel; channel = channel->hh.next)
            spread |= spread_over(&hosts, channel);
    }
    for (size_t i = 0; i < hang->witness_count; i++) {
        kt_process *process = hang->witnesses[i]->process;
        const host *own = host_of(&hosts, process);
        process->offset_ns = own->offset_ns;
        process->aligned = own->aligned;
        process->slack_ns = !several ? 0 : own->aligned ? ALIGNED_SLACK_NS : KT_UNALIGNED_SLACK_NS;
    }
    KT_HASH_FREE(hosts, free);
}

static int64_t longest_silence_ns(const kt_process *process)
{
    int64_t beat_ns = process->heartbeat_ns ? process->heartbeat_ns : UNKNOWN_HEARTBEAT_NS;
    return process->closed ? 0 : kt_plus(beat_ns, SECOND_NS);
}

bool kt_is_overdue(const kt_process *process, int64_t lag_ns)
{
    return !process->closed && process->heartbeat_ns && lag_ns > longest_silence_ns(process);
}

bool kt_is_working(const kt_hang *hang, const kt_witness *witness, int64_t lag_ns)
{
    const kt_process *process = witness->process;
    int64_t excused_ns = BUSY_FRAME_NS + kt_lesser(process->slack_ns, ALIGNED_SLACK_NS);
    int64_t quiet_ns = kt_plus(witness->still_ns, kt_greater(lag_ns, excused_ns) - excused_ns);
    return process->active_ns > process->start_ns &&
           quiet_ns < kt_lesser(KT_HANG_BUSY_NS, hang->options.stall_ns / 2);
}

/* Had it lived until this time, its tape would show it. */
static int64_t dead_by_ns(const kt_process *process)
{
    return kt_plus(kt_shared_ns(process, process->end_ns),
                   kt_plus(process->slack_ns, longest_silence_ns(process)));
}

/* `peer` called `op`, which needed this member, and finished it after the member's tape had ended.
 */
static void explain_missed(const kt_member *member, const kt_process *peer, const kt_op *op)
{
    kt_process *process = member->witness->process;
    process->blind |= kt_shared_ns(peer, op->at_ns) > dead_by_ns(process);
    /* That takes no clock but the peer's, so it also holds for a host that could not be aligned. */
    process->outlived |= !process->aligned && !process->lossy &&
                         !kt_is_overdue(process, process->end_ns - process->active_ns) &&
                         (process->from_start || kt_member_last(member) >= 0) &&
                         kt_is_overdue(process, peer->end_ns - peer->active_ns - ALIGNED_SLACK_NS);
}

static void find_missed(const kt_channel *channel)
{
    const kt_op *newest = NULL;
    const kt_process *peer = NULL;
    const kt_member *end = channel->members + channel->member_count;
    for (const kt_member *each = channel->members; each < end; each++)
        for (size_t i = each->line ? each->line->op_count : 0; i--;) {
            const kt_op *op = each->line->ops[i];
            if (newest && op->sequence <= newest->sequence)
                break;
            if (op->own_standing == KT_DONE && kt_op_needs_all(op)) {
                newest = op;
                peer = each->witness->process;
            }
        }
    for (const kt_member *each = channel->members; newest && each < end; each++)
        if (kt_member_last(each) < newest->sequence && !each->witness->process->closed)
            explain_missed(each, peer, newest);
}

/* A tape that goes on in other files shows no death, however early it ends. */
static void find_cut_short(kt_hang *hang)
{
    int64_t end_ns = INT64_MIN;
    for (size_t i = 0; i < hang->witness_count; i++) {
        const kt_process *process = hang->witnesses[i]->process;
        end_ns = kt_greater(end_ns, kt_shared_ns(process, process->end_ns));
    }
    for (size_t i = 0; i < hang->witness_count; i++) {
        kt_process *process = hang->witnesses[i]->process;
        process->blind |=
            process->goes_on && kt_shared_ns(process, process->end_ns) < end_ns - SECOND_NS;
    }
}

void kt_lives_align(kt_hang *hang)
{
    align(hang);
    find_cut_short(hang);
    for (const kt_channel *channel = hang->channels; channel; channel = channel->hh.next)
        find_missed(channel);
}

typedef struct {
    int64_t end_ns;        /* of the job */
    int64_t first_wait_ns; /* since when some rank has been blocked */
    size_t open, ranks;
} overview;

static overview survey(kt_hang *hang)
{
    overview job = {.end_ns = INT64_MIN, .first_wait_ns = INT64_MAX};
    hang->end_ns = 0;
    hang->live = false;
    for (size_t i = 0; i < hang->witness_count; i++) {
        const kt_witness *witness = hang->witnesses[i];
        const kt_process *process = witness->process;
        int64_t end_ns = kt_shared_ns(process, process->end_ns);
        hang->end_ns = kt_greater(hang->end_ns, process->end_ns);
        hang->live |= !process->closed && hang->options.until_ns == KT_NEVER_NS &&
                      kt_shared_ns(process, hang->options.now_ns) < dead_by_ns(process);
        job.end_ns =
            kt_greater(job.end_ns, kt_minus(end_ns, process->aligned ? 0 : process->slack_ns));
        if (witness->blocked && !process->blind && kt_witness_is_stalled(hang, witness))
            job.first_wait_ns = kt_lesser(job.first_wait_ns, kt_minus(end_ns, witness->still_ns));
        job.ranks += witness->line_count > 0;
        job.open += witness->line_count && !process->closed;
    }
    return job;
}

/* Whether it was already part of a hang when it ended, as when a timeout ends the ranks in turn. */
static bool outlasted_the_stall(const kt_hang *hang, const overview *job, const kt_witness *witness)
{
    const kt_process *process = witness->process;
    return witness->still_ns >= hang->options.stall_ns &&
           (witness->blocked || kt_minus(kt_shared_ns(process, process->end_ns),
                                         job->first_wait_ns) >= hang->options.stall_ns);
}

static bool has_ended(const kt_hang *hang, const overview *job, const kt_witness *witness)
{
    const kt_process *process = witness->process;
    if (process->closed)
        return true;
    /* Peers that notice a death may leave at once, so that none outlives it by much. */
    bool left_behind = job->open == 1 && job->ranks > 1 && witness->line_count && !hang->live &&
                       hang->options.until_ns == KT_NEVER_NS &&
                       kt_shared_ns(process, process->end_ns) <= job->end_ns - 1;
    return process->heartbeat_ns &&
           (dead_by_ns(process) < job->end_ns || left_behind || process->outlived);
}

void kt_lives_judge(kt_hang *hang)
{
    const overview job = survey(hang);
    for (size_t i = 0; i < hang->witness_count; i++)
        hang->witnesses[i]->process->gone = true;
    int64_t first_ns = job.end_ns;
    hang->first_to_end = NULL;
    for (size_t i = 0; i < hang->witness_count; i++) {
        const kt_witness *witness = hang->witnesses[i];
        kt_process *process = witness->process;
        process->gone &= !process->blind && has_ended(hang, &job, witness) &&
                         !outlasted_the_stall(hang, &job, witness);
        int64_t end_ns = kt_plus(kt_shared_ns(process, process->end_ns), process->slack_ns);
        if (!hang->live && !process->closed && process->heartbeat_ns && witness->line_count &&
            kt_plus(end_ns, SECOND_NS) < job.end_ns && end_ns < first_ns) {
            first_ns = end_ns;
            hang->first_to_end = witness;
        }
    }
}
