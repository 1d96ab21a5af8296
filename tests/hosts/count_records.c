/* A user's program on the public reader: prints a tape's kernel launches and their GPU time. */
#include <kerntape/reader.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    long launches = 0, total_ns = 0;
    kerntape_reader *reader = kerntape_reader_open(argv[argc - 1]);
    for (const kerntape_record *record; (record = kerntape_reader_next(reader));) {
        launches += record->kind == KERNTAPE_KERNEL;
        total_ns += record->timing == KERNTAPE_TIMED ? record->gpu_ns : 0;
    }
    const char *error = kerntape_reader_error(reader);
    if (error)
        puts(error);
    else
        printf("%ld %ld\n", launches, total_ns);
    kerntape_reader_close(reader);
    return error ? 2 : 0;
}
