/* Finds functions in the loaded libraries' own symbol tables. dlsym and dladdr wait for the
 * loader's lock, and the thread that holds it may be in a constructor that waits for ours. Nothing
 * here does. Any thread. */
#ifndef KT_RECORD_SYMBOLS_H
#define KT_RECORD_SYMBOLS_H

typedef struct {
    void *address;       /* of the first definition, or NULL */
    const char *library; /* its path, which lasts while it is loaded */
    unsigned count;      /* of the libraries that define it */
} kt_symbol;

/* This library is passed over. So is any whose soname is not `soname`, and a definition under
 * another version than `version`; either may be NULL. */
kt_symbol kt_symbol_find(const char *name, const char *version, const char *soname);

#endif
