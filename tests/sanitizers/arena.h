/*
 * Included in every file of a ThreadSanitizer build. Criterion maps its shared memory at
 * 0x200000000000 + (rand_r() << 24), and nearly all of that range is the sanitizer's own. This
 * steers it to the part that programs may use, below where the executable is loaded.
 */
#if defined __SANITIZE_THREAD__ && !defined __cplusplus

__attribute__((weak)) int rand_r(unsigned *seed)
{
    return 0x350000 + (int)(++*seed % 0x5000);
}

#endif
