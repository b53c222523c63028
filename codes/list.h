/*
 * Every erasure code, a row each. The settings, the placement of groups, ftbench and the tests all
 * read this list, so a row makes a code a scheme. CONTRIBUTING.md says how to add one.
 */
#ifndef CODES_LIST_H
#define CODES_LIST_H

enum {
    CODE_ANY_LOSSES = 0 /* the caller chooses them */
};

/*
 * ROW(kind, scheme, losses tolerated). Checkpoints store a code by its place in the list, counted
 * from 1, so a new row goes last.
 */
#define CODE_LIST(ROW)                                                                             \
    ROW(CODE_XOR, raid5, 1)           /* RAID4 too; the last column is parity */                   \
    ROW(CODE_RDP, rdp, 2)             /* the last two columns are row and diagonal parity */       \
    ROW(CODE_XCODE, xcode, 2)         /* every column ends in two parity cells */                  \
    ROW(CODE_RS, rs, CODE_ANY_LOSSES) /* the last columns are parity */

#define CODE_ROW_KIND(kind, scheme, losses) kind,

enum code_kind {
    CODE_NONE,
    CODE_LIST(CODE_ROW_KIND) CODE_KINDS_END
};

#endif
