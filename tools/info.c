#include "analyze/info.h"

#include "answer.h"
#include "reading.h"

static void perform(const kt_request *request)
{
    kt_reading reading;
    kt_reading_open_each(&reading, request);
    reading.uses_calls = true;
    kt_row blank;
    kt_info_header(&blank);
    kt_writer writer = kt_writer_for(request, &blank);
    writer.blocks = true;
    kt_info info = {.sink = kt_writer_sink(&writer), .filter = &request->filter};
    kt_reading_stream(&reading, kt_info_analysis(&info), &writer);
    kt_reading_close(&reading);
}

const kt_command kt_command_info = {
    .name = "info",
    .purpose = "what each tape recorded, where, and how completely",
    .examples = "  kerntape info kerntape-out\n"
                "  kerntape info kerntape-out --rank 3 --format json\n",
    .operands = KT_READING_OPERANDS,
    .details = "Describes each tape: its process, GPUs and settings, and what was timed, lost or "
               "damaged.\n" KT_READING_DETAILS,
    .flag_groups = KT_FLAGS_READ,
    .perform = perform,
};
