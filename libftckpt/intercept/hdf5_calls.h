/* Sends the calls that HDF5 makes on its files past libftckpt/hdf5/serial.h. */
#ifndef LIBFTCKPT_INTERCEPT_HDF5_CALLS_H
#define LIBFTCKPT_INTERCEPT_HDF5_CALLS_H

/* Covers each HDF5 that is loaded now, and any later one from its first open. */
void hdf5_calls_install(void);

#endif
