/* Host functions in streams and graphs. They run in turn on a thread of their own, without the
 * lock, so one that blocks holds up neither the driver nor the timeline. */
#include "stream.h"
#include "threads.h"

enum { FUNCTION, DATA }; /* the program's values */

struct call {
    struct sim_object object;
    CUhostFn function;
    void *data;
    int64_t returned_ns;
    bool abandoned; /* a sticky error ended its program first */
    struct call *next;
};

static struct sim_pool calls = {.noun = "host call", .object_size = sizeof(struct call)};
static struct call *first_call, *last_call;

static void *run_calls(void *self)
{
    struct sim_thread *thread = self;
    sim_lock();
    for (;;) {
        while (!first_call)
            sim_wait(&thread->has_work);
        struct call *call = first_call;
        first_call = call->next;
        sim_unlock();
        call->function(call->data);
        sim_lock();
        call->returned_ns = sim_clock_ns();
        if (call->abandoned)
            sim_pool_give(call);
    }
    return NULL;
}

static void hand_over(struct sim_program *program, int64_t time_ns)
{
    static struct sim_thread caller = {"sim-host-calls", run_calls, PTHREAD_COND_INITIALIZER,
                                       false};
    (void)time_ns;
    struct call *call = program->target = sim_pool_take(&calls);
    call->function = (CUhostFn)program->values[FUNCTION];
    call->data = (void *)program->values[DATA];
    call->returned_ns = SIM_NEVER;
    *(first_call ? &last_call->next : &first_call) = call;
    last_call = call;
    sim_thread_wake(&caller);
}

static int64_t until_returned(struct sim_program *program, int64_t now_ns)
{
    (void)now_ns;
    return ((struct call *)program->target)->returned_ns;
}

static void let_go(struct sim_program *program, int64_t time_ns)
{
    (void)time_ns;
    struct call *call = program->target;
    if (call && call->returned_ns == SIM_NEVER)
        call->abandoned = true;
    else if (call)
        sim_pool_give(call);
}

CUresult sim_host_call_prepare(struct sim_work *work)
{
    const CUDA_HOST_NODE_PARAMS_v2 *host = &work->params.host;
    work->program = (struct sim_program){
        .begin = hand_over,
        .until = until_returned,
        .end = let_go,
        .watched = true,
        .values = {[FUNCTION] = (uint64_t)host->fn, [DATA] = (uint64_t)host->userData},
    };
    return host->fn ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult sim_host_call_launch(CUstream handle, CUhostFn function, void *data)
{
    struct sim_stream *stream;
    struct sim_work work = {.params = {.type = CU_GRAPH_NODE_TYPE_HOST, .host = {function, data}}};
    TRY(sim_stream_find_for_work(handle, &stream));
    TRY(sim_host_call_prepare(&work));
    sim_stream_submit(stream, &work);
    return CUDA_SUCCESS;
}
