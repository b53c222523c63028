/* Tells an end that the program chose from a death that its signal handler disguises as one. */
#ifndef LIBFTCKPT_BASE_ABORT_H
#define LIBFTCKPT_BASE_ABORT_H

/*
 * Call it before MPI_Abort, which ftrun would otherwise take for a crash. Under ftrun, in the
 * handler of a fatal signal, it does not return: the process dies of that signal.
 */
void abort_announce(int status);

#endif
