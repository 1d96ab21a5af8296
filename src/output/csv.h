/* Rows as CSV: a line each, in well-formed UTF-8, with no cell that a spreadsheet would run. */
#ifndef KT_OUTPUT_CSV_H
#define KT_OUTPUT_CSV_H

#include <stdio.h>

#include "analyze/table.h"

void kt_csv_header(FILE *file, const kt_row *blank);
void kt_csv_row(FILE *file, const kt_row *row);

#endif
