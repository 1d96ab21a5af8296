#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "analyze/last_frame.h"
#include "analyze/memory.h"
#include "command.h"
#include "inputs.h"
#include "messages.h"
#include "output/units.h"
#include "tape/request.h"

/* A job looks twice a second, and a shared file system may show a new file late. */
enum { WAIT_MS = 5000, NAP_MS = 20, DEFAULT_ALL_MS = 10000 };

typedef struct target {
    const char *tape;
    char *request; /* the file that waits for the job; NULL once it has been taken */
} target;

static char *request_text(const kt_request *request)
{
    const char *action = request->operand_count ? request->operands[0] : "";
    if (strcmp(action, KT_REQUEST_ALL) == 0)
        return xasprintf(KT_REQUEST_ALL " %" PRId64 "\n",
                         request->has_duration ? request->duration_ns / 1000000 : DEFAULT_ALL_MS);
    if (strcmp(action, KT_REQUEST_PAUSE) != 0 && strcmp(action, KT_REQUEST_RESUME) != 0 &&
        strcmp(action, KT_REQUEST_FLUSH) != 0)
        kt_error("ctl needs one of pause, resume, flush and all, as in: kerntape ctl pause "
                 "kerntape-out");
    else if (request->has_duration)
        kt_error("--for goes only with ctl all");
    else
        return xasprintf("%s\n", action);
    return NULL;
}

static bool has_wanted_rank(const kt_request *request, const char *path)
{
    kerntape_reader *reader = kerntape_reader_open(path);
    const char *error = kerntape_reader_error(reader);
    const kerntape_tape *tape = kerntape_reader_tape(reader);
    if (error)
        kt_error("%s", error);
    bool wanted =
        !error && kt_ranges_hold(&request->filter.ranks, tape->rank) && !kt_is_closed(path);
    kerntape_reader_close(reader);
    return wanted;
}

/* Written aside and then renamed, so that the job never reads half of it. */
static char *leave_request(const char *tape, const char *text)
{
    struct stat status;
    if (stat(tape, &status) == 0 && status.st_uid != geteuid()) {
        kt_error("%s: the job is another user's, and obeys only its own", tape);
        return NULL;
    }
    kt_path head;
    char *real = lrealpath(tape);
    char *path =
        reconcat(real, kt_segment_of(real, &head) ? head.text : real, KT_REQUEST_ENDING, NULL);
    char *draft = concat(path, ".XXXXXX", NULL);
    int fd = mkstemp(draft);
    bool left = fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text);
    left = fd >= 0 && close(fd) == 0 && left && rename(draft, path) == 0;
    if (!left) {
        kt_error("%s: cannot leave a request: %s", path, strerror(errno));
        unlink(draft);
        free(path);
    }
    free(draft);
    return left ? path : NULL;
}

static size_t await(target *targets, size_t count)
{
    size_t taken = 0;
    for (int waited_ms = 0; taken < count && waited_ms < WAIT_MS; waited_ms += NAP_MS) {
        nanosleep(&(struct timespec){0, NAP_MS * 1000000L}, NULL);
        for (target *each = targets; each < targets + count; each++) {
            if (!each->request || access(each->request, F_OK) == 0)
                continue;
            free(each->request);
            each->request = NULL;
            taken++;
        }
    }
    return taken;
}

static void deliver(const kt_request *request, const kt_inputs *inputs, const char *text)
{
    target *targets = XCNEWVEC(target, inputs->count + 1);
    size_t count = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        char *left = has_wanted_rank(request, inputs->paths[i])
                         ? leave_request(inputs->paths[i], text)
                         : NULL;
        if (left)
            targets[count++] = (target){inputs->paths[i], left};
    }
    size_t taken = await(targets, count);
    const char *silent = NULL;
    for (target *each = targets; each < targets + count; each++) {
        if (!each->request)
            continue;
        silent = each->tape;
        unlink(each->request);
        free(each->request);
    }
    if (taken)
        printf("%s: done by %s.\n", request->operands[0],
               kt_count_of((int64_t)taken, "process", "processes").text);
    if (taken && silent)
        kt_warn("no answer for %s, such as %s; their processes have ended or are stopped",
                kt_count_of((int64_t)(count - taken), "tape", "tapes").text, silent);
    if (!taken && !kt_had_error())
        kt_error("no running job answered%s%s", silent ? " for " : "", silent ? silent : "");
    free(targets);
}

static void perform(const kt_request *request)
{
    char *text = request_text(request);
    if (!text)
        return;
    kt_inputs inputs = {0};
    kt_inputs_add_named(&inputs, request->operands + 1, request->operand_count - 1);
    deliver(request, &inputs, text);
    kt_inputs_free(&inputs);
    free(text);
}

const kt_command kt_command_ctl = {
    .name = "ctl",
    .purpose = "pause or resume a running job's recording, or time everything for a while",
    .examples = "  kerntape ctl all --for 5s kerntape-out\n"
                "  kerntape ctl pause --rank 3\n",
    .operands = "pause|resume|flush|all [TAPE|FOLDER...]",
    .details = "Leaves a request beside each tape, and waits for its process to obey. Only the "
               "job's own user\ncan do this. \"all\" times every launch, whatever it costs.\n",
    .flag_groups = KT_FLAGS_CTL,
    .perform = perform,
};
