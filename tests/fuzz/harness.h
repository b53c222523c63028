/* What the libFuzzer targets share. scripts/fuzz builds and runs them. */
#ifndef TESTS_FUZZ_HARNESS_H
#define TESTS_FUZZ_HARNESS_H

#include <glib.h>
#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* What is left of an input. */
struct input {
    const uint8_t *data;
    size_t size;
};

/* 0 once the input is used up. */
unsigned take_byte(struct input *input);

/* The text up to the next newline, for g_free(). */
char *take_line(struct input *input);

/* Uses up the input, five bytes at a time: the index of a 32-bit word, and the bits to flip. */
void take_patches(struct input *input, void *words, size_t bytes);

/* A directory of this process, in TMPDIR. */
const char *work_directory(void);

void write_file(const char *path, const void *data, size_t size);

/* The path of a file that holds these bytes until the next call. */
const char *file_holding(const void *data, size_t size);

/* Aborts unless a terminal shows `text` as it is. */
void assert_printable(const char *text);

#endif
