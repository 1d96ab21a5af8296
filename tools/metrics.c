#include <poll.h>
#include <time.h>

#include "destination.h"
#include "following.h"
#include "http.h"
#include "messages.h"
#include "output/live_metrics.h"
#include "reading.h"
#include "signals.h"

enum { DEFAULT_KERNELS = 10 };
#define DEFAULT_INTERVAL_NS 5000000000

typedef struct {
    const kt_request *request;
    kt_following following;
    kt_exposition *exposition;
    kt_http *http;
    char *told_input, *told_output; /* the troubles that were last warned of */
} exporter;

static volatile sig_atomic_t stopping;

static void stop(int number)
{
    (void)number;
    stopping = true;
}

static bool while_reading(void *state, size_t tapes_read, size_t tapes)
{
    (void)tapes_read;
    (void)tapes;
    exporter *own = state;
    if (own->http)
        kt_http_serve(own->http, 0, NULL);
    return !stopping;
}

static char *page_of(exporter *own, bool follows)
{
    size_t kernels = own->request->top ? own->request->top : DEFAULT_KERNELS;
    return kt_metrics_page(own->exposition, own->following.view,
                           (kt_metrics_options){kernels, follows, own->following.trouble_count});
}

static bool write_page(exporter *own, const char *page)
{
    kt_destination destination;
    if (!kt_destination_open(&destination, own->request->output, &own->following.inputs))
        return false;
    fputs(page, destination.file);
    return kt_destination_close(&destination);
}

/* Says it once, however long it lasts. NULL means that it is over. */
static void warn_of(char **told, const char *trouble)
{
    if (trouble && (!*told || strcmp(*told, trouble) != 0))
        kt_warn("%s", trouble);
    free(*told);
    *told = trouble ? xstrdup(trouble) : NULL;
}

static void warn_of_output(void *state, const char *message)
{
    warn_of(&((exporter *)state)->told_output, message);
}

/* A file that cannot be written at first is a mistake, and later on it is a full disk. */
static void publish(exporter *own, bool first)
{
    char *page = page_of(own, true);
    if (own->http)
        kt_http_publish(own->http, page);
    if (own->request->output && first) {
        stopping |= !write_page(own, page);
    } else if (own->request->output) {
        kt_divert_errors(warn_of_output, own);
        if (write_page(own, page))
            warn_of(&own->told_output, NULL);
        kt_divert_errors(NULL, NULL);
    }
    free(page);
}

static void pause_for(exporter *own, int64_t left_ns, const sigset_t *endings)
{
    sigset_t before;
    sigprocmask(SIG_BLOCK, endings, &before);
    int64_t until_ns = kt_plus(kt_now_ns(CLOCK_MONOTONIC), left_ns);
    for (; !stopping && left_ns > 0; left_ns = until_ns - kt_now_ns(CLOCK_MONOTONIC))
        if (own->http)
            kt_http_serve(own->http, left_ns, &before);
        else
            ppoll(NULL, 0, KT_WAIT_OF(left_ns), &before);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static void follow(exporter *own, int64_t interval_ns)
{
    static const int numbers[] = {SIGINT, SIGTERM};
    sigset_t endings;
    sigemptyset(&endings);
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        /* A second signal ends it at once, as on a file system that hangs. */
        kt_catch(numbers[i], stop, SA_RESTART | SA_RESETHAND);
        sigaddset(&endings, numbers[i]);
    }
    if (own->request->listen && !(own->http = kt_http_open(own->request->listen)))
        return;
    const kt_following *following = &own->following;
    for (bool first = true; !stopping && kt_following_update(&own->following); first = false) {
        warn_of(&own->told_input, following->trouble_count ? following->troubles[0] : NULL);
        publish(own, first);
        pause_for(own, interval_ns, &endings);
    }
    if (own->http)
        kt_http_close(own->http);
}

/* One bad tape must not freeze a node's metrics, so the page is written before the errors count. */
static void export_once(exporter *own)
{
    kt_following_update(&own->following);
    char *page = page_of(own, false);
    write_page(own, page);
    free(page);
    kt_following_complain(&own->following);
}

static void perform(const kt_request *request)
{
    int64_t interval_ns = request->has_interval ? request->interval_ns
                          : request->listen     ? DEFAULT_INTERVAL_NS
                                                : 0;
    if (request->listen && !interval_ns) {
        kt_error("--listen needs an --interval above 0");
        return;
    }
    if (interval_ns && (request->output ? !strcmp(request->output, "-") : !request->listen)) {
        kt_error("--interval needs -o FILE or --listen");
        return;
    }
    exporter own = {request, .exposition = kt_metrics_new()};
    kt_following_open(&own.following, request,
                      (kt_live_options){.with_past = true, .state = &own, .go_on = while_reading});
    if (request->output)
        kt_exposition_recall(own.exposition, request->output);
    if (interval_ns)
        follow(&own, interval_ns);
    else
        export_once(&own);
    kt_following_close(&own.following);
    kt_exposition_free(own.exposition);
    free(own.told_input);
    free(own.told_output);
}

const kt_command kt_command_metrics = {
    .name = "metrics",
    .purpose = "Prometheus metrics of running jobs",
    .examples = "  kerntape metrics kerntape-out\n"
                "  kerntape metrics /var/kerntape --listen 9464\n"
                "  kerntape metrics /var/kerntape -o /var/lib/node_exporter/kerntape.prom "
                "--interval 15s\n",
    .operands = KT_READING_OPERANDS,
    .details =
        "Prints each rank's metrics once, or follows the tapes until it is stopped: with "
        "--listen, which\nreads them every 5 s, or with -o and --interval.\n" KT_READING_DETAILS,
    .flag_groups = KT_FLAGS_LIVE | KT_FLAGS_METRICS,
    .perform = perform,
};
