/* The scripted job's verbs that use CUDA. */
#include <errno.h>

#include "../sim/spin.h"
#include "drive.h"

/* The simulator has a kernel for any name; a GPU has these. */
#define KERNELS PTX_HEADER PTX_SPIN("a") PTX_SPIN("b")

static void enter(CUcontext context)
{
    self = (job){.next = self.next, .device = self.device, .context = context, .grid = 1};
    TRY(cuCtxSetCurrent(context));
    TRY(cuModuleLoadData(&self.module, KERNELS));
}

static void use_device(char **a)
{
    CUcontext context = NULL;
    self.device = (CUdevice)number(a[0], 0);
    TRY(cuDevicePrimaryCtxRetain(&context, self.device));
    enter(context);
}

void start_cuda(void)
{
    if (self.context)
        return;
    TRY(cuInit(0));
    use_device((char *[]){NULL});
}

static void initialise(char **a)
{
    (void)a;
}

static void create_context(char **a)
{
    (void)a;
    CUcontext context = NULL;
    CUctxCreateParams parameters = {0};
    TRY(cuCtxCreate_v4(&context, &parameters, 0, self.device));
    enter(context);
}

static void create_green_context(char **a)
{
    (void)a;
    CUdevResource sms;
    CUdevResourceDesc description;
    TRY(cuDeviceGetDevResource(self.device, &sms, CU_DEV_RESOURCE_TYPE_SM));
    TRY(cuDevResourceGenerateDesc(&description, &sms, 1));
    TRY(cuGreenCtxCreate(&self.green, description, self.device, CU_GREEN_CTX_DEFAULT_STREAM));
    TRY(cuGreenCtxStreamCreate(&self.stream, self.green, CU_STREAM_NON_BLOCKING, 0));
}

static void destroy(char **a)
{
    if (!strcmp(a[0], "stream")) {
        TRY(cuStreamDestroy(self.stream));
        memset(self.streams, 0, sizeof self.streams);
    } else if (!strcmp(a[0], "green")) {
        TRY(cuGreenCtxDestroy(self.green));
    } else if (!strcmp(a[0], "module")) {
        TRY(cuModuleUnload(self.module));
        TRY(cuModuleLoadData(&self.module, KERNELS));
    } else if (!strcmp(a[0], "graph")) {
        TRY(cuGraphExecDestroy(self.executable));
        TRY(cuGraphDestroy(self.graph));
    } else {
        TRY(!strcmp(a[0], "context") ? cuCtxDestroy(self.context)
            : !strcmp(a[0], "reset") ? cuDevicePrimaryCtxReset(self.device)
                                     : cuDevicePrimaryCtxRelease(self.device));
        self.context = NULL;
    }
    self.stream = NULL;
}

static void borrow_device(char **a)
{
    (void)a;
    CUcontext context;
    TRY(cuDevicePrimaryCtxRetain(&context, self.device));
    TRY(cuDevicePrimaryCtxRelease(self.device));
}

static void reset_primary(char **a)
{
    (void)a;
    TRY(cuDevicePrimaryCtxReset(self.device));
}

static void use_stream(char **a)
{
    long long index = number(a[0], 0);
    if (index > 0 && !self.streams[index])
        TRY(cuStreamCreate(&self.streams[index], CU_STREAM_NON_BLOCKING));
    self.stream = index < 0 ? CU_STREAM_PER_THREAD : self.streams[index];
}

static void set_grid(char **a)
{
    self.grid = (unsigned)number(a[0], 1);
}

static CUfunction function_named(const char *name)
{
    CUfunction function = NULL;
    TRY(cuModuleGetFunction(&function, self.module, name));
    return function;
}

static void launch(char **a)
{
    CUfunction function = function_named(a[0]);
    uint64_t ns = number(a[1], 0);
    long long pause_ns = number(a[3], 0);
    for (long long left = number(a[2], 1); left > 0; left--) {
        errno = EXDEV;
        TRY(cuLaunchKernel(function, self.grid, 1, 1, 32, 1, 1, 0, self.stream, (void *[]){&ns},
                           NULL));
        if (errno != EXDEV)
            printf("errno changed to %d\n", errno);
        if (pause_ns)
            sleep_ns(pause_ns);
    }
}

static void synchronize(char **a)
{
    TRY(a[0] ? cuStreamSynchronize(self.stream) : cuCtxSynchronize());
}

static void query(char **a)
{
    for (long long left = number(a[0], 1); left > 0; left--)
        (void)cuStreamQuery(self.stream);
}

/* Allocations that fail, of sizes that no compressor can shorten. Without them, how fast a tape
 * grows depends on how steady the machine's clock is. */
static void add_ballast(char **a)
{
    static _Thread_local uint64_t random = 1;
    for (long long left = number(a[0], 0); left > 0; left -= 6) {
        random = random * UINT64_C(6364136223846793005) + 1;
        CUdeviceptr address;
        if (cuMemAlloc(&address, random >> 16 | UINT64_C(1) << 48) != CUDA_ERROR_OUT_OF_MEMORY)
            printf("cuMemAlloc had room\n");
    }
}

static void capture(char **a)
{
    TRY(cuStreamBeginCapture(self.stream, a[0] ? CU_STREAM_CAPTURE_MODE_RELAXED
                                               : CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static void instantiate(char **a)
{
    (void)a;
    size_t nodes = 0;
    TRY(cuStreamEndCapture(self.stream, &self.graph));
    TRY(cuGraphGetNodes(self.graph, NULL, &nodes));
    TRY(cuGraphInstantiate(&self.executable, self.graph, 0));
    printf("%zu nodes\n", nodes);
}

static void update(char **a)
{
    (void)a;
    CUgraph newer = NULL;
    CUgraphExecUpdateResultInfo report;
    TRY(cuStreamEndCapture(self.stream, &newer));
    TRY(cuGraphExecUpdate(self.executable, newer, &report));
    TRY(cuGraphDestroy(newer));
}

static CUgraphNode node_numbered(const char *index)
{
    CUgraphNode nodes[16] = {0};
    size_t count = 16;
    TRY(cuGraphGetNodes(self.graph, nodes, &count));
    return nodes[number(index, 0)];
}

static void set_node(char **a)
{
    uint64_t ns = number(a[2], 0);
    CUDA_KERNEL_NODE_PARAMS parameters = {function_named(a[1]), self.grid, 1, 1, 32, 1, 1, 0,
                                          (void *[]){&ns}};
    TRY(cuGraphExecKernelNodeSetParams(self.executable, node_numbered(a[0]), &parameters));
}

static void enable_node(char **a)
{
    TRY(cuGraphNodeSetEnabled(self.executable, node_numbered(a[0]), number(a[1], 1)));
}

static void replay(char **a)
{
    for (long long left = number(a[0], 1); left > 0; left--)
        TRY(cuGraphLaunch(self.executable, self.stream));
}

const verb cuda_verbs[] = {
    {"init", initialise},
    {"device", use_device}, /* :ORDINAL */
    {"context", create_context},
    {"green", create_green_context},
    {"destroy", destroy}, /* :stream, green, module, graph, context, reset or release */
    {"borrow", borrow_device},
    {"reset", reset_primary}, /* while another context is in use */
    {"stream", use_stream},   /* :INDEX, where 0 is the legacy stream and -1 the per-thread one */
    {"grid", set_grid},       /* :BLOCKS */
    {"launch", launch},       /* :NAME:NS[:COUNT[:PAUSE_NS]] */
    {"sync", synchronize},    /* [:stream] */
    {"poll", query},          /* :COUNT */
    {"ballast", add_ballast}, /* :BYTES that the tape grows by, at the least */
    {"events", print_live_events}, /* that the recorder has made since the first of these */
    {"capture", capture},          /* [:relaxed] */
    {"instantiate", instantiate},
    {"update", update},
    {"set", set_node},       /* :NODE:NAME:NS */
    {"enable", enable_node}, /* :NODE:0 or 1 */
    {"replay", replay},      /* :COUNT */
    {NULL, NULL},
};
