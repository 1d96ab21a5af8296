/* Turns a row of entries.def, "implementation, types...", into C. Only entries.h and entries.c use
 * it. */
#ifndef SIM_SIGNATURE_H
#define SIM_SIGNATURE_H

#define IMPLEMENTATION(name, ...) name
#define PARAMETERS(...) BY_COUNT(PARAMETERS_, __VA_ARGS__)(__VA_ARGS__)
#define ARGUMENTS(...) BY_COUNT(ARGUMENTS_, __VA_ARGS__)

#define BY_COUNT(prefix, ...) \
    PASTE_COUNT(prefix, __VA_ARGS__, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, )
#define PASTE_COUNT(prefix, name, a, b, c, d, e, f, g, h, i, j, k, count, ...) prefix##count

#define PARAMETERS_0(name) void
#define PARAMETERS_1(name, type) type p1
#define PARAMETERS_2(name, type, ...) type p2, PARAMETERS_1(name, __VA_ARGS__)
#define PARAMETERS_3(name, type, ...) type p3, PARAMETERS_2(name, __VA_ARGS__)
#define PARAMETERS_4(name, type, ...) type p4, PARAMETERS_3(name, __VA_ARGS__)
#define PARAMETERS_5(name, type, ...) type p5, PARAMETERS_4(name, __VA_ARGS__)
#define PARAMETERS_6(name, type, ...) type p6, PARAMETERS_5(name, __VA_ARGS__)
#define PARAMETERS_7(name, type, ...) type p7, PARAMETERS_6(name, __VA_ARGS__)
#define PARAMETERS_8(name, type, ...) type p8, PARAMETERS_7(name, __VA_ARGS__)
#define PARAMETERS_9(name, type, ...) type p9, PARAMETERS_8(name, __VA_ARGS__)
#define PARAMETERS_10(name, type, ...) type p10, PARAMETERS_9(name, __VA_ARGS__)
#define PARAMETERS_11(name, type, ...) type p11, PARAMETERS_10(name, __VA_ARGS__)

#define ARGUMENTS_0
#define ARGUMENTS_1 p1
#define ARGUMENTS_2 p2, ARGUMENTS_1
#define ARGUMENTS_3 p3, ARGUMENTS_2
#define ARGUMENTS_4 p4, ARGUMENTS_3
#define ARGUMENTS_5 p5, ARGUMENTS_4
#define ARGUMENTS_6 p6, ARGUMENTS_5
#define ARGUMENTS_7 p7, ARGUMENTS_6
#define ARGUMENTS_8 p8, ARGUMENTS_7
#define ARGUMENTS_9 p9, ARGUMENTS_8
#define ARGUMENTS_10 p10, ARGUMENTS_9
#define ARGUMENTS_11 p11, ARGUMENTS_10

#endif
