// The code of the example SPE capture. `build` compiles it to the addresses that the capture samples.
#include <stdint.h>

struct node {
    struct node *next;
    long value;
};

// Rows are long, so only the last iteration has lanes off.
void saxpy(float *restrict y, const float *restrict x, float a, long n) {
    for (long i = 0; i < n; i++)
        y[i] += a * x[i];
}

// Rows hold a few doubles, so most iterations are a loop tail.
void scale_short_rows(double *restrict y, const double *restrict x, long n) {
    for (long i = 0; i < n; i++)
        y[i] = x[i] * 0.5 + y[i];
}

// Outliers are rare, so the guarded work seldom has a lane on.
void patch_outliers(int32_t *restrict y, const int32_t *restrict x,
                    const int32_t *restrict fix, long n) {
    for (long i = 0; i < n; i++)
        if (x[i] > 1000000)
            y[i] = fix[i] + x[i];
}

void gather(double *restrict y, const double *restrict x,
            const int64_t *restrict at, long n) {
    for (long i = 0; i < n; i++)
        y[i] += x[at[i]];
}

// The nodes are scattered over more memory than any cache holds.
long chase(const struct node *n) {
    long sum = 0;
    for (; n; n = n->next)
        sum += n->value;
    return sum;
}

// Each thread has its own slot, and the slots share a cache line.
void count_hits(volatile long *slot, long n) {
    for (long i = 0; i < n; i++)
        *slot += 1;
}
