/* The one definition of the tape's blocks and columns; docs/format.md gives their meaning.
 * A new column is a line here, and a new block type is a list and a line in KT_BLOCKS.
 * Ids are permanent. */
#ifndef KT_TAPE_SCHEMA_H
#define KT_TAPE_SCHEMA_H

#include <stddef.h>
#include <stdint.h>

enum {
    KT_FORMAT_VERSION = 1,
    KT_MAX_FRAME_BYTES = 16 << 20,
    KT_MAX_ROWS = 1 << 16,
    KT_MAX_LISTED = 1 << 26, /* nodes, over all of a frame's launches */
    KT_MAX_TEXT_BYTES = (1 << 16) - 1,
    KT_MAX_COLUMNS = 32,
    /* The GPU's timer ticks no faster, and reading the host's clock takes as long. */
    KT_TICK_NS = 32,
    /* Finer steps of these two would be noise that takes a seventh of a fully timed tape. */
    KT_RUNTIME_STEP_NS = 128,
    KT_OWN_STEP_NS = 512,
};

typedef enum { KT_UNSIGNED = 0, KT_SIGNED = 1, KT_TEXT = 2 } kt_encoding;

/* Each list holds COLUMN(row, id, name, encoding, scale). */
#define KT_FRAME_COLUMNS(COLUMN, row)           \
    COLUMN(row, 1, sequence, UNSIGNED, 1)       \
    COLUMN(row, 2, first_launch, UNSIGNED, 1)   \
    COLUMN(row, 3, time_ns, UNSIGNED, 1)        \
    COLUMN(row, 4, closed, UNSIGNED, 1)         \
    COLUMN(row, 5, clock_error_ns, UNSIGNED, 1) \
    COLUMN(row, 6, cost_ns, UNSIGNED, 1)

#define KT_PROCESS_COLUMNS(COLUMN, row)       \
    COLUMN(row, 1, host, TEXT, 1)             \
    COLUMN(row, 2, pid, UNSIGNED, 1)          \
    COLUMN(row, 3, rank, UNSIGNED, 1)         \
    COLUMN(row, 4, local_rank, UNSIGNED, 1)   \
    COLUMN(row, 5, world_size, UNSIGNED, 1)   \
    COLUMN(row, 6, program, TEXT, 1)          \
    COLUMN(row, 7, start_ns, UNSIGNED, 1)     \
    COLUMN(row, 8, recorder_version, TEXT, 1) \
    COLUMN(row, 9, cuda_version, UNSIGNED, 1) \
    COLUMN(row, 10, driver_release, TEXT, 1)

#define KT_SETTING_COLUMNS(COLUMN, row) \
    COLUMN(row, 1, name, TEXT, 1)       \
    COLUMN(row, 2, value, TEXT, 1)

#define KT_DEVICE_COLUMNS(COLUMN, row)            \
    COLUMN(row, 1, ordinal, UNSIGNED, 1)          \
    COLUMN(row, 2, name, TEXT, 1)                 \
    COLUMN(row, 3, uuid, TEXT, 1)                 \
    COLUMN(row, 4, mig_uuid, TEXT, 1)             \
    COLUMN(row, 5, pci_bus_id, TEXT, 1)           \
    COLUMN(row, 6, sm_count, UNSIGNED, 1)         \
    COLUMN(row, 7, compute_major, UNSIGNED, 1)    \
    COLUMN(row, 8, compute_minor, UNSIGNED, 1)    \
    COLUMN(row, 9, bracket, TEXT, 1)              \
    COLUMN(row, 10, idle_bias_ns, UNSIGNED, 1)    \
    COLUMN(row, 11, backlog_bias_ns, UNSIGNED, 1) \
    COLUMN(row, 12, graph_bias_ns, UNSIGNED, 1)   \
    COLUMN(row, 13, bias_error_ns, UNSIGNED, 1)

#define KT_KERNEL_COLUMNS(COLUMN, row)     \
    COLUMN(row, 1, name, TEXT, 1)          \
    COLUMN(row, 2, registers, UNSIGNED, 1) \
    COLUMN(row, 3, static_shared_bytes, UNSIGNED, 1)

#define KT_SITE_COLUMNS(COLUMN, row)                   \
    COLUMN(row, 1, kind, UNSIGNED, 1)                  \
    COLUMN(row, 2, kernel, UNSIGNED, 1)                \
    COLUMN(row, 3, graph, UNSIGNED, 1)                 \
    COLUMN(row, 4, tid, UNSIGNED, 1)                   \
    COLUMN(row, 5, thread_name, TEXT, 1)               \
    COLUMN(row, 6, device, UNSIGNED, 1)                \
    COLUMN(row, 7, stream, UNSIGNED, 1)                \
    COLUMN(row, 8, api, TEXT, 1)                       \
    COLUMN(row, 9, driver_api, TEXT, 1)                \
    COLUMN(row, 10, result, UNSIGNED, 1)               \
    COLUMN(row, 11, grid_x, UNSIGNED, 1)               \
    COLUMN(row, 12, grid_y, UNSIGNED, 1)               \
    COLUMN(row, 13, grid_z, UNSIGNED, 1)               \
    COLUMN(row, 14, block_x, UNSIGNED, 1)              \
    COLUMN(row, 15, block_y, UNSIGNED, 1)              \
    COLUMN(row, 16, block_z, UNSIGNED, 1)              \
    COLUMN(row, 17, cluster_x, UNSIGNED, 1)            \
    COLUMN(row, 18, cluster_y, UNSIGNED, 1)            \
    COLUMN(row, 19, cluster_z, UNSIGNED, 1)            \
    COLUMN(row, 20, dynamic_shared_bytes, UNSIGNED, 1) \
    COLUMN(row, 21, kernel_count, UNSIGNED, 1)         \
    COLUMN(row, 22, first_node, UNSIGNED, 1)           \
    COLUMN(row, 23, node_count, UNSIGNED, 1)

#define KT_LAUNCH_COLUMNS(COLUMN, row)                       \
    COLUMN(row, 1, site, UNSIGNED, 1)                        \
    COLUMN(row, 2, timing, UNSIGNED, 1)                      \
    COLUMN(row, 3, host_gap_ns, SIGNED, KT_TICK_NS)          \
    COLUMN(row, 4, host_ns, UNSIGNED, KT_TICK_NS)            \
    COLUMN(row, 5, runtime_ns, UNSIGNED, KT_RUNTIME_STEP_NS) \
    COLUMN(row, 6, own_ns, UNSIGNED, KT_OWN_STEP_NS)         \
    COLUMN(row, 7, weight, UNSIGNED, 1)                      \
    COLUMN(row, 8, window, UNSIGNED, 1)

#define KT_TIMING_COLUMNS(COLUMN, row)             \
    COLUMN(row, 1, launch_step, SIGNED, 1)         \
    COLUMN(row, 2, timing, UNSIGNED, 1)            \
    COLUMN(row, 3, gpu_gap_ns, SIGNED, KT_TICK_NS) \
    COLUMN(row, 4, gpu_ns, UNSIGNED, KT_TICK_NS)

#define KT_LOSS_COLUMNS(COLUMN, row)     \
    COLUMN(row, 1, time_ns, UNSIGNED, 1) \
    COLUMN(row, 2, count, UNSIGNED, 1)   \
    COLUMN(row, 3, tid, UNSIGNED, 1)     \
    COLUMN(row, 4, reason, TEXT, 1)

#define KT_OPEN_CALL_COLUMNS(COLUMN, row) \
    COLUMN(row, 1, site, UNSIGNED, 1)     \
    COLUMN(row, 2, start_ns, UNSIGNED, 1) \
    COLUMN(row, 3, waited_ns, UNSIGNED, 1)

#define KT_NOTE_COLUMNS(COLUMN, row)     \
    COLUMN(row, 1, time_ns, UNSIGNED, 1) \
    COLUMN(row, 2, text, TEXT, 1)

#define KT_NODE_COLUMNS(COLUMN, row) COLUMN(row, 1, site, UNSIGNED, 1)

#define KT_GRAPH_KERNEL_COLUMNS(COLUMN, row)       \
    COLUMN(row, 1, launch_step, SIGNED, 1)         \
    COLUMN(row, 2, timing, UNSIGNED, 1)            \
    COLUMN(row, 3, gpu_gap_ns, SIGNED, KT_TICK_NS) \
    COLUMN(row, 4, gpu_ns, UNSIGNED, KT_TICK_NS)   \
    COLUMN(row, 5, node_step, SIGNED, 1)           \
    COLUMN(row, 6, site, UNSIGNED, 1)              \
    COLUMN(row, 7, weight, UNSIGNED, 1)            \
    COLUMN(row, 8, host_step_ns, SIGNED, KT_TICK_NS)

#define KT_MARK_COLUMNS(COLUMN, row)     \
    COLUMN(row, 1, kind, UNSIGNED, 1)    \
    COLUMN(row, 2, time_ns, UNSIGNED, 1) \
    COLUMN(row, 3, tid, UNSIGNED, 1)

/* BLOCK(type id, NAME, name) gives KT_BLOCK_NAME and the struct kt_name_row. */
#define KT_BLOCKS(BLOCK)                  \
    BLOCK(1, FRAME, frame)                \
    BLOCK(2, PROCESS, process)            \
    BLOCK(3, SETTING, setting)            \
    BLOCK(4, DEVICE, device)              \
    BLOCK(5, KERNEL, kernel)              \
    BLOCK(6, SITE, site)                  \
    BLOCK(7, LAUNCH, launch)              \
    BLOCK(8, TIMING, timing)              \
    BLOCK(9, LOSS, loss)                  \
    BLOCK(10, OPEN_CALL, open_call)       \
    BLOCK(11, NOTE, note)                 \
    BLOCK(12, NODE, node)                 \
    BLOCK(13, GRAPH_KERNEL, graph_kernel) \
    BLOCK(14, MARK, mark)

#define KT_BLOCK_ID(id, NAME, name) KT_BLOCK_##NAME = (id),
typedef enum { KT_BLOCKS(KT_BLOCK_ID) KT_BLOCK_END } kt_block_type;

#define KT_FIELD_UNSIGNED uint64_t
#define KT_FIELD_SIGNED int64_t
#define KT_FIELD_TEXT const char *
#define KT_ROW_FIELD(row, id, name, encoding, scale) KT_FIELD_##encoding name;
#define KT_ROW_STRUCT(id, NAME, name)        \
    typedef struct {                         \
        KT_##NAME##_COLUMNS(KT_ROW_FIELD, ~) \
    } kt_##name##_row;
KT_BLOCKS(KT_ROW_STRUCT)

typedef struct {
    uint32_t id;
    kt_encoding encoding;
    uint32_t scale;
    size_t offset; /* of its field in the row struct */
} kt_column_schema;

typedef struct {
    const kt_column_schema *columns;
    size_t column_count;
    size_t row_bytes;
} kt_block_schema;

/* Indexed by block type. */
extern const kt_block_schema kt_schema[KT_BLOCK_END];

/* For "+1" columns, in which -1 (unknown) is stored as 0. */
static inline uint64_t kt_plus_one(int64_t value)
{
    return (uint64_t)value + 1;
}

static inline int64_t kt_less_one(uint64_t stored)
{
    return (int64_t)(stored - 1);
}

#endif
