/* A model of a large training job, which writes the tapes that the recorder would. */
#ifndef CLUSTER_H
#define CLUSTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define US 1000.0
#define MS 1e6

/* The model's own time begins at 0. */
#define EPOCH_NS INT64_C(1800000000000000000)

enum { MOST_RANKS = 1 << 14 };
enum { GPUS_ON_HOST = 8, QUEUE_DEPTH = 1024, MAIN_STREAM = 7, SIDE_STREAM = 20 };

/* What the job does. A site stands for a row of a tape's site block. */
// clang-format off
enum site {
    NORM, GEMM, ROTARY, ATTENTION, ATTENTION_BACKWARD, ACTIVATION, ADD, GEMM_BACKWARD, EMBEDDING,
    LOSS, ADAM, EXTRA, NCCL_REDUCE, NCCL_REDUCE_ASIDE, NCCL_SEND_RECV, KERNEL_SITES,
    TENSOR_CALL = KERNEL_SITES, DATA_CALL, TIED_CALL, MODEL_CALL, SEND_NEXT, RECEIVE_NEXT,
    SEND_BACK, RECEIVE_BACK, JOIN_CALL, SYNC_CALL, SITES
};
// clang-format on

enum { SAMPLED, ALL, OFF }; /* --timing */

struct options {
    const char *folder;
    int tensor, pipeline, data, layers, microbatches, steps, unwritten, missing, lose;
    int slow, work, stall, stall_step, link, idle; /* ranks, but for the step; -1 for none */
    int slow_from, overlap, local, timing, by_host, seed, restart;
    double by, spread, offset_ms, drift_ppm, stall_ms;
};
extern struct options option;

struct row {
    double host_ns, call_ns, gpu_start_ns, gpu_ns; /* the first and third in the model's time */
    int64_t sequence;
    uint32_t weight, batch;
    uint16_t site, window;
    float stalled_ns;
};

/* src/record/sampler.c and budget.c, for one process. */
struct sampler {
    double samples_ns, windows_ns, ticked_ns, opened_ns;
    uint16_t window, window_count;
    struct stratum {
        int interest, chosen;
        float mean_ns, variance;
    } strata[KERNEL_SITES];
};

struct rank {
    int number, tensor, data, stage;
    bool missing, throttled;
    double pace, offset_ns, drift; /* of its GPU, and of its host's clock */
    uint64_t random;
    size_t noise_at[2], host_noise_at;

    double host_ns, main_ns, side_ns; /* when the thread and each stream are free */
    double ends_ns[QUEUE_DEPTH], stalled_ns, read_card_ns;
    uint64_t launches;
    uint32_t batches;
    int64_t sequences[SITES];
    struct sampler sampler;

    struct row *rows;
    size_t row_count, row_capacity;
    uint64_t frames, written_launches, written_calls;
    double first_ns;
};

static inline uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

static inline uint64_t draw(uint64_t *state)
{
    return mix(*state += UINT64_C(0x9e3779b97f4a7c15));
}

static inline double uniform(uint64_t *state)
{
    return (double)(draw(state) >> 11) * 0x1p-53;
}

/* noise.c. The first exits unless the tape can be read. */
void learn_noise(const char *path);
void finish_noise(void);
double noisy(struct rank *rank, double ns);
void draw_host_times(struct rank *rank, double *gap_ns, double *call_ns);

/* sampler.c. The second fills in the row's weight and window. */
void open_sampler(struct sampler *sampler);
void sample(struct rank *rank, struct row *row, uint64_t random);
void learn(struct sampler *sampler, const struct row *row);

/* tapes.c. A frame takes the rank's rows. */
struct membership {
    uint64_t communicator;
    int place, size, peer;
};
struct membership membership_of(const struct rank *rank, enum site call);
void write_frame(struct rank *rank, bool last);
void finish_tapes(void);

/* job.c. Ranks are in Megatron's order: tensor, then data, then pipeline. */
void play_step(struct rank *ranks, int step);

#endif
