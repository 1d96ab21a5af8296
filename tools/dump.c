#include "analyze/dump.h"

#include "answer.h"
#include "reading.h"

static void perform(const kt_request *request)
{
    kt_reading reading;
    kt_reading_open_each(&reading, request);
    reading.uses_calls = true;
    kt_row blank;
    kt_dump_header(&blank);
    kt_writer writer = kt_writer_for(request, &blank);
    kt_dump dump = {.sink = kt_writer_sink(&writer), .sites = kt_call_sites_new()};
    if (request->format == KT_FORMAT_TEXT) {
        dump.origin_ns = kt_scan_origin_ns(&reading.scan);
        dump.with_remarks = true;
    }
    kt_reading_stream(&reading, kt_dump_analysis(&dump), &writer);
    kt_call_sites_free(dump.sites);
    kt_reading_close(&reading);
}

const kt_command kt_command_dump = {
    .name = "dump",
    .purpose = "every record, one a line",
    .examples = "  kerntape dump kerntape-out --from 10s --to 10.1s\n"
                "  kerntape dump kerntape-out --kernel gemm --format csv > gemm.csv\n",
    .operands = KT_READING_OPERANDS,
    .details = "Prints every launch, call, loss and note, tape by tape. CSV and JSON have more "
               "columns than text.\n" KT_READING_DETAILS,
    .flag_groups = KT_FLAGS_READ,
    .perform = perform,
};
