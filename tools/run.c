#include <errno.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "analyze/memory.h"
#include "command.h"
#include "inputs.h"
#include "job.h"
#include "messages.h"
#include "preload.h"
#include "run_summary.h"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

typedef struct run {
    char **command;
    const char *given_folder;
    char *folder; /* absolute, since the job may change its directory */
    char id[9];
    int failure_pipe[2]; /* gets a byte if the job could not be started */
} run;

static bool prepare(run *own, const kt_request *request)
{
    own->command = request->operands;
    own->given_folder = request->folder ? request->folder : kt_default_folder();
    bool absolute = *own->given_folder == '/';
    const char *here = absolute ? "" : getpwd();
    if (!here) {
        kt_error("cannot tell the current folder: %s", strerror(errno));
        return false;
    }
    if (!kt_set_preload())
        return false;
    own->folder = concat(here, absolute ? "" : "/", own->given_folder, NULL);

    uint32_t id;
    if (getrandom(&id, sizeof id, GRND_NONBLOCK) != sizeof id)
        id = (uint32_t)time(NULL) * 65599 + (uint32_t)getpid();
    snprintf(own->id, sizeof own->id, "%08x", id);
    setenv("KERNTAPE_DIR", own->folder, true);
    setenv("KERNTAPE_RUN_ID", own->id, true);
    if (request->timing)
        setenv("KERNTAPE_TIMING", request->timing, true);
    return true;
}

static void start_job(void *argument)
{
    run *own = argument;
    execvp(own->command[0], own->command);
    int cause = errno;
    kt_error("cannot run %s: %s", own->command[0], strerror(cause));
    (void)!write(own->failure_pipe[1], "", 1);
    _exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* This runs in a child too, so that neither a failure nor a Ctrl-C can change the job's status. */
static void summarise(void *argument)
{
    const run *own = argument;
    kt_summarise_run(own->given_folder, own->id);
    exit(EXIT_SUCCESS);
}

static void perform(const kt_request *request)
{
    run own = {0};
    if (!request->operand_count) {
        kt_error("run needs a command, as in: kerntape run -- python train.py");
        return;
    }
    if (!prepare(&own, request))
        return;
    int status =
        pipe2(own.failure_pipe, O_CLOEXEC | O_NONBLOCK) ? -1 : kt_supervise(start_job, &own);
    if (status < 0) {
        kt_error("cannot run %s: %s", own.command[0], strerror(errno));
        kt_end_like(W_EXITCODE(EXIT_CANNOT_RUN, 0));
    }
    char failed;
    if (read(own.failure_pipe[0], &failed, 1) != 1)
        kt_supervise(summarise, &own);
    kt_end_like(status);
}

const kt_command kt_command_run = {
    .name = "run",
    .purpose = "record a job, and summarise it",
    .examples = "  kerntape run -- python train.py\n"
                "  kerntape run -o tapes -- torchrun --nproc-per-node 8 train.py\n",
    .operands = "-- COMMAND [ARGUMENT]...",
    .details =
        "Runs COMMAND with the recorder preloaded into it and its children, and prints its "
        "report on stderr.\nThe job gets the signals that are sent to kerntape, and kerntape "
        "ends with the job's status.\n",
    .flag_groups = KT_FLAGS_RUN,
    .perform = perform,
};
