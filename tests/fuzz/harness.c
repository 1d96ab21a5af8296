#include "harness.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <yajl/yajl_parse.h>

#include "analyze/demangle.h"
#include "flags.h"
#include "messages.h"

enum { MOST_WORDS = 16 };

static char *folder;
static int report = STDERR_FILENO; /* a copy, since libFuzzer is told to close the command's */
static kt_bytes printed;

/* The demangler is libiberty's, in a child that may die, and a fork under ASan takes longer than
 * all else. Names that are already demangled reach the same code of ours. */
char *__wrap_kt_demangle(kt_demangler *demangler, const char *name)
{
    (void)demangler;
    return xstrdup(name);
}

/* Threads would make a seeded run differ from the last. */
void __wrap_kt_in_parallel(size_t count, size_t most_helpers,
                           void (*task)(void *state, size_t index, bool leads), void *state)
{
    (void)most_helpers;
    for (size_t index = 0; index < count; index++)
        task(state, index, true);
}

void require(bool holds, const char *otherwise)
{
    if (holds)
        return;
    dprintf(report, "ERROR: %s\n", otherwise);
    abort();
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    report = dup(STDERR_FILENO);
    folder = concat(choose_tmpdir(), "kerntape-fuzz-XXXXXX", NULL);
    require(mkdtemp(folder) != NULL, "cannot make a scratch folder");
    atexit(remove_folder);
    require(dup2(memfd_create("stdout", 0), STDOUT_FILENO) >= 0, "cannot keep the output");
    return 0;
}

const char *scratch(const char *name)
{
    static char *path;
    return path = reconcat(path, folder, "/", name, NULL);
}

void write_file(const char *name, const void *data, size_t size)
{
    int file = open(scratch(name), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    require(file >= 0 && write(file, data, size) == (ssize_t)size, "cannot write the input");
    close(file);
}

static const char *take_printed(void)
{
    fflush(stdout);
    off_t bytes = lseek(STDOUT_FILENO, 0, SEEK_CUR);
    printed.size = 0;
    require(kt_bytes_reserve(&printed, (size_t)bytes + 1) &&
                pread(STDOUT_FILENO, printed.data, (size_t)bytes, 0) == bytes,
            "cannot read the output");
    printed.data[printed.size = (size_t)bytes] = '\0';
    lseek(STDOUT_FILENO, 0, SEEK_SET);
    return (const char *)printed.data;
}

static bool is_json(void)
{
    yajl_handle parser = yajl_alloc(NULL, NULL, NULL);
    bool whole = yajl_parse(parser, printed.data, printed.size) == yajl_status_ok &&
                 yajl_complete_parse(parser) == yajl_status_ok;
    yajl_free(parser);
    return whole;
}

static void ignore(void *state, const char *message)
{
    (void)state, (void)message;
}

/* Returns whether it met no error. */
static bool perform(char **words)
{
#define COMMAND_ENTRY(name) &kt_command_##name,
    static const kt_command *const commands[] = {KT_COMMANDS(COMMAND_ENTRY)};
    const kt_command *const *command = commands;
    while (strcmp((*command)->name, words[0]) != 0)
        command++;
    kt_request request = {0};
    kt_divert_errors(ignore, NULL); /* which also forgets those of the last command */
    require(kt_parse_flags(*command, words + 1, &request), "a target's flags are wrong");
    (*command)->perform(&request);
    kt_request_free(&request);
    return !kt_had_error();
}

const char *kerntape(const char *words)
{
    char *list[MOST_WORDS + 1] = {0}, *copy = xstrdup(words), *rest = copy;
    size_t count = 0;
    do {
        const char *word = strsep(&rest, " ");
        list[count++] = xstrdup(*word == '@' ? scratch(word + 1) : word);
    } while (rest && count < MOST_WORDS);
    bool fine = perform(list);
    const char *text = take_printed();
    for (char **word = list; *word; word++)
        free(*word);
    free(copy);

    bool json = strstr(words, "--format json") || strstr(words, "--format perfetto");
    if (fine && json && !is_json())
        require(false, concat("malformed JSON from: ", words, NULL));
    if (strlen(text) != printed.size || strchr(text, '\33'))
        require(false, concat("a control character from: ", words, NULL));
    return fine ? text : NULL;
}

void read_as_import(void)
{
    /* Each tool's spelling of one kernel, for diff to match the input's names with. */
    static const char other[] =
        "Total Time (ns),Instances,Name\n"
        "5,1,\"void at::native::<unnamed>::pool<float, (bool)1>(const T1 *)\"\n"
        "7,2,\"void at::<unnamed>::pool<float, 1>(const T1 *)\"\n"
        "9,3,k\n";
    if (!kerntape("stats @input"))
        return;
    write_file("other", other, strlen(other));
    kerntape("stats @input --by shape,stream,device,thread,range --format json");
    kerntape("dump @input --from 1ns --format json");
    kerntape("diff @other @input");
    kerntape("diff @input @input --format json");
}

uint64_t other_number(uint64_t old)
{
    static const unsigned edges[] = {8, 16, 31, 32, 44, 53, 61, 62, 62, 62, 63, 63};
    uint64_t edge = UINT64_C(1) << (one_in(3) ? below(64) : edges[below(ARRAY_SIZE(edges))]);
    switch (below(8)) {
    case 0:
        return below(one_in(2) ? 3 : 26);
    case 1:
        return old + below(5) - 2;
    case 2:
        return one_in(2) ? old << below(24) : old >> below(24);
    case 3:
        return one_in(2) ? old + edge : old - edge;
    case 4:
        return one_in(2) ? 0 - old : 0 - edge;
    default:
        return edge - below(3);
    }
}
