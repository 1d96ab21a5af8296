#include "timeline.h"

#include "context.h"
#include "log.h"
#include "pool.h"
#include "settings.h"
#include "threads.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>

#define QUEUE_DEPTH 1024
#define BRANCHES_DEPTH 65536 /* bounds the memory that queued graphs take */
#define POLL_NS 100000
#define LONGEST_NAP_NS 10000000
#define SHORTEST_NAP_NS 20000 /* a sleep cannot be this short, so yield */

struct sim_mark {
    struct sim_object object;
    int64_t time_ns;
    unsigned references;
};

struct operation {
    struct sim_program program;
    int64_t ready_ns;
    uint64_t serial;
};

struct sim_queue {
    struct sim_object object;
    struct sim_context *context;
    struct sim_queue *next_busy;
    unsigned long long stream_id;
    struct sim_queue **branches;
    size_t branch_count;
    bool blocking, closed;
    struct operation *ring;
    size_t capacity, head, count;
    enum { WAITING, HELD, RUNNING } phase; /* of the operation at the head */
    int64_t began_ns, phase_start_ns;
};

static struct sim_pool marks = {.noun = "mark", .object_size = sizeof(struct sim_mark)};
static struct sim_pool queues = {.noun = "queue", .object_size = sizeof(struct sim_queue)};
static pthread_mutex_t lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static struct sim_queue *busy_queues;
static uint64_t last_serial;
static int64_t now_ns;       /* when the lock was taken */
static int64_t next_step_ns; /* when a waiter should look again */

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

int64_t sim_clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

void sim_sleep(int64_t duration_ns)
{
    struct timespec left = {duration_ns / 1000000000, duration_ns % 1000000000};
    while (clock_nanosleep(CLOCK_MONOTONIC, 0, &left, &left) == EINTR)
        continue;
}

int64_t sim_to_gpu_ns(int64_t host_ns)
{
    return host_ns + (int64_t)((double)host_ns * (double)sim_settings.drift_ppm / 1e6);
}

int64_t sim_to_host_ns(int64_t gpu_ns)
{
    double drift_ppm = (double)sim_settings.drift_ppm;
    return gpu_ns - (int64_t)((double)gpu_ns * drift_ppm / (1e6 + drift_ppm));
}

static struct operation *operation_at(const struct sim_queue *queue, size_t position)
{
    return &queue->ring[(queue->head + position) & (queue->capacity - 1)];
}

static int64_t gap_ns(const struct sim_program *program)
{
    if (!program->kernel_name)
        return 0;
    return program->in_graph ? sim_settings.graph_gap_ns : sim_settings.gap_ns;
}

/* When the head of a busy queue leaves its present phase. */
static int64_t phase_end_ns(const struct sim_queue *queue)
{
    struct operation *head = operation_at(queue, 0);
    struct sim_program *program = &head->program;
    int64_t start_ns = queue->phase_start_ns;
    if (queue->context->root->error)
        return start_ns;
    if (queue->phase == WAITING)
        return later(start_ns, head->ready_ns) + gap_ns(program);
    if (queue->phase == RUNNING)
        return start_ns + program->run_ns;
    int64_t expiry_ns = program->timeout_ns ? start_ns + program->timeout_ns : SIM_NEVER;
    return earlier(later(start_ns, program->until(program, now_ns)), expiry_ns);
}

static void free_queue(struct sim_queue *queue)
{
    free(queue->ring);
    free(queue->branches);
    sim_pool_give(queue);
}

static void finish(const struct sim_queue *queue, struct sim_program *program, int64_t time_ns)
{
    bool ran = !queue->context->root->error;
    if (ran && program->complete)
        program->complete(program, time_ns);
    if (ran && program->kernel_name)
        sim_log_kernel(program, queue->stream_id, queue->began_ns, time_ns);
    if (program->end)
        program->end(program, time_ns);
    if (program->watched)
        sim_ticker_release();
}

/* Ends the present phase of the queue that `link` points to. */
static void step(struct sim_queue **link, int64_t time_ns)
{
    struct sim_queue *queue = *link;
    struct sim_program *program = &operation_at(queue, 0)->program;
    CUresult *error = &queue->context->root->error;
    queue->phase_start_ns = time_ns;
    if (queue->phase == WAITING && !*error) {
        queue->began_ns = time_ns;
        if (program->begin)
            program->begin(program, time_ns);
        *error = (CUresult)program->error;
    }
    if (queue->phase != RUNNING) {
        queue->phase = queue->phase == WAITING && program->until ? HELD : RUNNING;
        return;
    }
    finish(queue, program, time_ns);
    queue->phase = WAITING;
    queue->head++;
    if (--queue->count > 0)
        return;
    *link = queue->next_busy;
    if (queue->closed)
        free_queue(queue);
}

static void advance(void)
{
    now_ns = sim_clock_ns();
    for (;;) {
        struct sim_queue **first = NULL;
        int64_t first_ns = SIM_NEVER, poll_ns = SIM_NEVER;
        for (struct sim_queue **link = &busy_queues; *link; link = &(*link)->next_busy) {
            int64_t end_ns = phase_end_ns(*link);
            if (end_ns < first_ns) {
                first = link;
                first_ns = end_ns;
            }
            if ((*link)->phase == HELD)
                poll_ns = now_ns + POLL_NS;
        }
        if (!first || first_ns > now_ns) {
            next_step_ns = earlier(first_ns, poll_ns);
            return;
        }
        step(first, first_ns);
    }
}

void sim_lock(void)
{
    pthread_mutex_lock(&lock);
    advance();
}

bool sim_lock_at_exit(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    if (pthread_mutex_timedlock(&lock, &deadline) != 0)
        return false;
    advance();
    return true;
}

void sim_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void sim_pause(int64_t duration_ns)
{
    sim_unlock();
    if (duration_ns < SHORTEST_NAP_NS)
        sched_yield();
    else
        sim_sleep(duration_ns);
    sim_lock();
}

void sim_wait(pthread_cond_t *condition)
{
    pthread_cond_wait(condition, &lock);
    advance();
}

static void pause_until_next_step(void)
{
    sim_pause(earlier(next_step_ns - now_ns, LONGEST_NAP_NS));
}

static bool has_work_up_to(const void *owner, uint64_t serial)
{
    for (struct sim_queue *queue = busy_queues; queue; queue = queue->next_busy)
        if ((queue == owner || queue->context == owner || queue->context->root == owner) &&
            operation_at(queue, 0)->serial <= serial)
            return true;
    return false;
}

bool sim_is_busy(const void *owner)
{
    return has_work_up_to(owner, last_serial);
}

bool sim_has_blocking_work(const struct sim_context *context)
{
    for (struct sim_queue *queue = busy_queues; queue; queue = queue->next_busy)
        if (queue->blocking && queue->context == context)
            return true;
    return false;
}

void sim_drain(const void *owner)
{
    uint64_t serial = last_serial;
    while (has_work_up_to(owner, serial))
        pause_until_next_step();
}

struct sim_queue *sim_queue_open(struct sim_context *context, unsigned long long stream_id,
                                 bool blocking)
{
    struct sim_queue *queue = sim_pool_take(&queues);
    queue->context = context;
    queue->stream_id = stream_id;
    queue->blocking = blocking;
    return queue;
}

void sim_queue_close(struct sim_queue *queue)
{
    for (size_t i = 0; i < queue->branch_count; i++)
        sim_queue_close(queue->branches[i]);
    queue->closed = true;
    if (queue->count == 0)
        free_queue(queue);
}

struct sim_queue *sim_queue_branch(struct sim_queue *queue, size_t index)
{
    while (queue->branch_count <= index) {
        queue->branches =
            sim_grow(queue->branches, queue->branch_count, sizeof(struct sim_queue *));
        queue->branches[queue->branch_count++] =
            sim_queue_open(queue->context, queue->stream_id, false);
    }
    return queue->branches[index];
}

static size_t pending_in_branches(const struct sim_queue *queue)
{
    size_t count = 0;
    for (size_t i = 0; i < queue->branch_count; i++)
        count += queue->branches[i]->count + pending_in_branches(queue->branches[i]);
    return count;
}

bool sim_queue_is_full(const struct sim_queue *queue)
{
    return queue->count >= QUEUE_DEPTH || pending_in_branches(queue) >= BRANCHES_DEPTH;
}

/* A ring can pass QUEUE_DEPTH, since a graph is queued whole. */
static void grow_ring(struct sim_queue *queue)
{
    size_t capacity = queue->capacity ? 2 * queue->capacity : 16;
    struct operation *ring = sim_need(calloc(capacity, sizeof *ring));
    for (size_t i = 0; i < queue->count; i++)
        ring[i] = *operation_at(queue, i);
    free(queue->ring);
    queue->ring = ring;
    queue->capacity = capacity;
    queue->head = 0;
}

void sim_queue_push(struct sim_queue *queue, const struct sim_program *program)
{
    if (queue->count == queue->capacity)
        grow_ring(queue);
    if (queue->count == 0) {
        queue->next_busy = busy_queues;
        busy_queues = queue;
    }
    if (program->watched)
        sim_ticker_hold();
    *operation_at(queue, queue->count++) =
        (struct operation){*program, now_ns + SIM_LATENCY_NS, ++last_serial};
    next_step_ns = earlier(next_step_ns, now_ns + SIM_LATENCY_NS);
}

int64_t sim_mark_time_ns(const struct sim_mark *mark)
{
    return mark->time_ns;
}

void sim_mark_release(struct sim_mark *mark)
{
    if (mark && --mark->references == 0)
        sim_pool_give(mark);
}

void sim_mark_wait(struct sim_mark *mark)
{
    mark->references++;
    while (mark->time_ns == SIM_NEVER)
        pause_until_next_step();
    sim_mark_release(mark);
}

static void reach_mark(struct sim_program *program, int64_t time_ns)
{
    struct sim_mark *mark = program->target;
    mark->time_ns = time_ns;
    sim_mark_release(mark);
}

struct sim_mark *sim_queue_mark(struct sim_queue *queue)
{
    struct sim_mark *mark = sim_pool_take(&marks);
    mark->time_ns = SIM_NEVER;
    mark->references = 2; /* the queue's and the caller's */
    sim_queue_push(queue, &(struct sim_program){.end = reach_mark, .target = mark});
    return mark;
}

static int64_t until_mark(struct sim_program *program, int64_t time_ns)
{
    (void)time_ns;
    return sim_mark_time_ns(program->target);
}

static void release_mark(struct sim_program *program, int64_t time_ns)
{
    (void)time_ns;
    sim_mark_release(program->target);
}

void sim_queue_await(struct sim_queue *queue, struct sim_mark *mark)
{
    if (!mark || mark->time_ns != SIM_NEVER)
        return;
    mark->references++;
    sim_queue_push(queue,
                   &(struct sim_program){.until = until_mark, .end = release_mark, .target = mark});
}

void sim_queue_follow(struct sim_queue *queue, struct sim_queue *leader)
{
    if (leader->count == 0)
        return;
    /* Reuse a mark at the leader's end, or its followers would fill it with theirs. */
    struct sim_program *last = &operation_at(leader, leader->count - 1)->program;
    if (last->end == reach_mark) {
        sim_queue_await(queue, last->target);
        return;
    }
    struct sim_mark *mark = sim_queue_mark(leader);
    sim_queue_await(queue, mark);
    sim_mark_release(mark);
}

void sim_queue_follow_blocking(struct sim_queue *queue)
{
    for (struct sim_queue *leader = busy_queues; leader; leader = leader->next_busy)
        if (leader->blocking && leader->context == queue->context)
            sim_queue_follow(queue, leader);
}
