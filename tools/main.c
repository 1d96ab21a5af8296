/* Picks the subcommand, prints help, and gives the exit status. */
#include <errno.h>
#include <unistd.h>

#include "analyze/memory.h"
#include "doctor/self_test.h"
#include "flags.h"
#include "messages.h"

#define COMMAND_ENTRY(name) &kt_command_##name,
static const kt_command *const commands[] = {KT_COMMANDS(COMMAND_ENTRY) NULL};

static void print_overview(FILE *file)
{
    fputs("kerntape, a flight recorder for GPU jobs\n"
          "\n"
          "  kerntape run -- python train.py\n"
          "  kerntape stats\n"
          "\n"
          "Commands:\n",
          file);
    for (const kt_command *const *each = commands; *each; each++)
        fprintf(file, "  %-10s%s\n", (*each)->name, (*each)->purpose);
    fputs("\nkerntape help COMMAND gives its flags, and kerntape --version the version.\n", file);
}

static void print_help(const kt_command *command)
{
    printf("%s\nUsage: kerntape %s [FLAGS]%s%s\n\n%s\nFlags:\n", command->examples, command->name,
           *command->operands ? " " : "", command->operands, command->details);
    kt_print_flags(command);
}

static const kt_command *find_command(const char *name)
{
    for (const kt_command *const *each = commands; *each; each++)
        if (strcmp((*each)->name, name) == 0)
            return *each;
    kt_error("there is no command \"%s\"; see kerntape --help", name);
    return NULL;
}

static void dispatch(char **words)
{
    const char *first = words[0];
    bool help = !strcmp(first, "help") || !strcmp(first, "--help") || !strcmp(first, "-h");
    if (strcmp(first, "--version") == 0) {
        puts("kerntape " KT_VERSION);
        return;
    }
    if (strcmp(first, KT_SELF_TEST) == 0) {
        kt_self_test(words + 1);
        return;
    }
    if (help && (!words[1] || strcmp(words[1], "help") == 0)) {
        print_overview(stdout);
        return;
    }
    const kt_command *command = find_command(help ? words[1] : first);
    kt_request request = {.help = help};
    if (command && (help || kt_parse_flags(command, words + 1, &request))) {
        if (request.help)
            print_help(command);
        else
            command->perform(&request);
    }
    kt_request_free(&request);
}

/* libiberty's own status for a lack of memory is 1, which here would mean a finding. */
static void exit_without_memory(void)
{
    _exit(KT_EXIT_BAD_INPUT);
}

int main(int argc, char **argv)
{
    xmalloc_set_program_name("kerntape");
    xatexit(exit_without_memory);
    if (argc < 2) {
        print_overview(stderr);
        return KT_EXIT_BAD_INPUT;
    }
    dispatch(argv + 1);
    errno = 0;
    if (fflush(stdout) || ferror(stdout))
        kt_error("cannot write to standard output%s%s", errno ? ": " : "",
                 errno ? strerror(errno) : "");
    return kt_exit_status();
}
