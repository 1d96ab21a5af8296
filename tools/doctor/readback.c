#include "readback.h"

#include "../inputs.h"
#include "analyze/memory.h"

static void take_launch(kt_readback *tape, const kerntape_record *launch)
{
    uint32_t part = launch->kind == KERNTAPE_GRAPH ? KT_PART_GRAPH : launch->block[0] - 1;
    if (part >= KT_PART_COUNT || launch->result)
        return;
    tape->recorded[part]++;
    if (launch->timing == KERNTAPE_TIMED)
        kt_crowd_add(&tape->gpu_ns[part], (double)launch->gpu_ns);
}

static void take(kt_readback *tape, const kerntape_record *record)
{
    tape->has_stack |= record->stack != NULL;
    tape->has_card |= record->kind == KERNTAPE_CARD;
    if (record->kind == KERNTAPE_GRAPH || (record->kind == KERNTAPE_KERNEL && record->graph <= 0)) {
        take_launch(tape, record);
    } else if (record->kind == KERNTAPE_NOTE) {
        KT_RESERVE(tape->notes, tape->note_capacity, tape->note_count + 1);
        tape->notes[tape->note_count++] = xstrdup(record->text);
    } else if (!tape->trouble &&
               (record->kind == KERNTAPE_LOSS || record->kind == KERNTAPE_DAMAGE)) {
        tape->trouble = xstrdup(record->text);
    }
}

void kt_readback_open(kt_readback *tape, const char *folder)
{
    *tape = (kt_readback){0};
    kt_inputs inputs = {.may_be_empty = true};
    kt_inputs_add(&inputs, folder);
    if (inputs.count) {
        tape->reader = kerntape_reader_open_as(inputs.paths[0], KERNTAPE_READ_SERIES);
        for (const kerntape_record *record; (record = kerntape_reader_next(tape->reader));)
            take(tape, record);
        const char *error = kerntape_reader_error(tape->reader);
        const kerntape_tape *facts = kerntape_reader_tape(tape->reader);
        if (error && !tape->trouble)
            tape->trouble = xstrdup(error);
        tape->facts = !error && facts->frames ? facts : NULL;
    }
    kt_inputs_free(&inputs);
}

bool kt_readback_notes(const kt_readback *tape, const char *text)
{
    for (size_t i = 0; i < tape->note_count; i++)
        if (strstr(tape->notes[i], text))
            return true;
    return false;
}

void kt_readback_close(kt_readback *tape)
{
    for (size_t i = 0; i < tape->note_count; i++)
        free(tape->notes[i]);
    free(tape->notes);
    for (kt_part part = 0; part < KT_PART_COUNT; part++)
        free(tape->gpu_ns[part].values);
    free(tape->trouble);
    kerntape_reader_close(tape->reader);
}
