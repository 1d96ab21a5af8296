/* The job that `doctor` records. It is this program, started again under the preload. It uses only
 * the driver, which it opens itself. */
#ifndef KT_TOOLS_DOCTOR_SELF_TEST_H
#define KT_TOOLS_DOCTOR_SELF_TEST_H

/* kerntape KT_SELF_TEST DESCRIPTOR [brief], where the descriptor is a checkup's. A brief one ends
 * after the doors. */
#define KT_SELF_TEST "--self-test-of-doctor"

/* `arguments` are those after that word. */
void kt_self_test(char **arguments);

#endif
