/* cluster_job FOLDER [--NAME VALUE]... REAL_TAPE...
 *
 * Writes the tapes of a modelled job into a folder that exists, with noise from the real tapes, and
 * prints as JSON what it knows: the missing ranks, each host's clock, and the time of each step. */
#include <inttypes.h>
#include <stdio.h>

#include "analyze/memory.h"
#include "cluster.h"

struct options option;

#define WHOLE(name, field, value, help)        \
    {                                          \
        name, &option.field, NULL, value, help \
    }
#define REAL(name, field, value, help)         \
    {                                          \
        name, NULL, &option.field, value, help \
    }
static const struct flag {
    const char *name;
    int *whole;
    double *real;
    double value;
    const char *help;
} flags[] = {
    WHOLE("seed", seed, 1, "of all that is random"),
    WHOLE("tensor", tensor, 8, "ranks in a tensor-parallel group"),
    WHOLE("pipeline", pipeline, 4, "stages"),
    WHOLE("data", data, 32, "replicas"),
    WHOLE("layers", layers, 4, "in a stage"),
    WHOLE("microbatches", microbatches, 8, "in a step"),
    WHOLE("steps", steps, 10, "that are written"),
    WHOLE("unwritten", unwritten, 0, "steps before those, which spend the sampler's credit"),
    WHOLE("overlap", overlap, 0, "1: gradients are reduced beside the backward pass"),
    WHOLE("local", local, 0, "1: stages share no collective, only sends"),
    WHOLE("timing", timing, SAMPLED, "0 auto, 1 all, 2 off"),
    WHOLE("restart", restart, 0, "the attempt, from 0"),
    REAL("spread", spread, 0.01, "GPUs' speeds are uniform within this share either way"),
    REAL("offset-ms", offset_ms, 50, "and hosts' clocks within this"),
    REAL("drift-ppm", drift_ppm, 50, "and their rates"),
    WHOLE("missing", missing, 0, "tapes, at random among the ranks with no fault"),
    WHOLE("lose", lose, -1, "a rank whose tape is missing too"),
    WHOLE("slow", slow, -1, "a rank whose kernels are slower by --by"),
    WHOLE("slow-from", slow_from, 0, "the step in which they become so; 0 if they always were"),
    WHOLE("whole-host", by_host, 0, "1: so are all of its host's"),
    WHOLE("work", work, -1, "a rank with more work, by --by"),
    WHOLE("idle", idle, -1, "a rank whose GPU idles by --by, for no reason that a tape shows"),
    REAL("by", by, 0.05, "a share"),
    WHOLE("stall", stall, -1, "a rank whose host sleeps before a step"),
    WHOLE("stall-step", stall_step, 0, "which; 0 for each"),
    REAL("stall-ms", stall_ms, 50, "how long"),
    WHOLE("link", link, -1, "a rank whose transfers between hosts take three times as long"),
};

static _Noreturn void refuse(void)
{
    fputs("usage: cluster_job FOLDER [--NAME VALUE]... REAL_TAPE...\n", stderr);
    for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
        fprintf(stderr, "  --%-14s%-6g%s\n", flags[i].name, flags[i].value, flags[i].help);
    exit(2);
}

static void set(const struct flag *flag, double value)
{
    if (flag->whole)
        *flag->whole = (int)value;
    else
        *flag->real = value;
}

static void parse(char **words)
{
    for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
        set(&flags[i], flags[i].value);
    if (!(option.folder = *words++))
        refuse();
    for (; *words && strncmp(*words, "--", 2) == 0; words += 2) {
        size_t i = 0;
        while (i < ARRAY_SIZE(flags) && strcmp(flags[i].name, *words + 2) != 0)
            i++;
        if (i == ARRAY_SIZE(flags) || !words[1])
            refuse();
        set(&flags[i], strtod(words[1], NULL));
    }
    double ranks = (double)option.tensor * option.pipeline * option.data;
    if (!*words || option.tensor < 1 || option.pipeline < 1 || option.data < 1 ||
        option.layers < 1 || option.microbatches < option.pipeline || ranks > MOST_RANKS ||
        option.missing > ranks / 2)
        refuse();
    while (*words)
        learn_noise(*words++);
    finish_noise();
}

static double either_way(uint64_t *random, double most)
{
    return most * (2 * uniform(random) - 1);
}

static void set_up(struct rank *ranks, int count)
{
    uint64_t random = mix((uint64_t)option.seed);
    for (int number = 0; number < count; number++) {
        struct rank *rank = &ranks[number];
        bool first_on_host = number % GPUS_ON_HOST == 0;
        rank->number = number;
        rank->tensor = number % option.tensor;
        rank->data = number / option.tensor % option.data;
        rank->stage = number / option.tensor / option.data;
        rank->missing = number == option.lose;
        rank->throttled =
            number == option.slow || (option.by_host && option.slow >= 0 &&
                                      number / GPUS_ON_HOST == option.slow / GPUS_ON_HOST);
        rank->pace = (1 + either_way(&random, option.spread)) *
                     (rank->throttled && !option.slow_from ? 1 + option.by : 1);
        rank->offset_ns =
            first_on_host ? either_way(&random, option.offset_ms * MS) : rank[-1].offset_ns;
        rank->drift = first_on_host ? either_way(&random, option.drift_ppm / 1e6) : rank[-1].drift;
        rank->random = draw(&random);
        open_sampler(&rank->sampler);
    }
    for (int tries = 0, left = option.missing; left > 0 && tries < 1000 * count; tries++) {
        int number = (int)(draw(&random) % (uint64_t)count);
        if (ranks[number].missing || ranks[number].throttled || number == option.work ||
            number == option.stall || number == option.link || number == option.idle)
            continue;
        ranks[number].missing = true;
        left--;
    }
}

static void print_truth(const struct rank *ranks, int count)
{
    uint64_t launches = 0;
    const char *comma = "";
    printf("], \"epoch_ns\": %" PRId64 ", \"missing\": [", EPOCH_NS);
    for (const struct rank *rank = ranks; rank < ranks + count; rank++) {
        launches += rank->written_launches;
        if (rank->missing) {
            printf("%s%d", comma, rank->number);
            comma = ", ";
        }
    }
    printf("], \"launches\": %" PRIu64 ", \"clocks\": [", launches);
    for (int number = 0; number < count; number += GPUS_ON_HOST)
        printf("%s{\"offset_ns\": %.0f, \"drift\": %.12f}", number ? ", " : "",
               ranks[number].offset_ns, ranks[number].drift);
    puts("]}");
}

int main(int argc, char **argv)
{
    parse(argv + (argc > 0));
    int count = option.tensor * option.pipeline * option.data;
    struct rank *ranks = XCNEWVEC(struct rank, (size_t)count);
    set_up(ranks, count);
    printf("{\"steps_ns\": [");
    for (int step = 1 - option.unwritten; step <= option.steps; step++) {
        double began_ns = ranks->host_ns;
        for (struct rank *rank = ranks; rank < ranks + count && step == 1; rank++)
            rank->first_ns = rank->read_card_ns = rank->host_ns;
        for (struct rank *rank = ranks; rank < ranks + count && step > 0; rank++)
            rank->pace *= rank->throttled && step == option.slow_from ? 1 + option.by : 1;
        play_step(ranks, step);
        for (struct rank *rank = ranks; rank < ranks + count; rank++) {
            if (step > 0 && !rank->missing)
                write_frame(rank, step == option.steps);
            rank->row_count = 0;
        }
        if (step > 0)
            printf("%s%.0f", step > 1 ? ", " : "", ranks->host_ns - began_ns);
    }
    print_truth(ranks, count);
    for (int number = 0; number < count; number++)
        free(ranks[number].rows);
    free(ranks);
    finish_tapes();
    return 0;
}
