// Loops of the shapes that compilers make. DEPTH(n) leaves an instruction that says how many loops the source has around it.
#include <stdlib.h>

#ifdef __aarch64__
#define DEPTH(n) __asm__ volatile("mov x15, #0x770" #n ::: "x15")
#else
#define DEPTH(n) __asm__ volatile("mov $0x770" #n ", %%r11d" ::: "r11")
#endif

volatile int sink;

__attribute__((noipa)) int next(void) { return sink; }
__attribute__((noipa, cold)) void complain(void) { sink++; }
__attribute__((noipa, noreturn)) void die(void) { exit(sink); }

void nested(int *a, int n, int m) {
    DEPTH(0);
    for (int i = 0; i < n; i++) {
        DEPTH(1);
        for (int j = 0; j < m; j++) {
            DEPTH(2);
            while (a[j] & next()) DEPTH(3);
        }
        DEPTH(1);
    }
    DEPTH(0);
}

void entered_at_its_test(void) {
    while (next()) DEPTH(1);
    DEPTH(0);
}

void several_back_edges(void) {
    for (int c; (c = next());) {
        DEPTH(1);
        if (c & 1) { sink = 1; continue; }
        if (next() & 2) { DEPTH(1); sink = 2; continue; }
        if (next() & 4) break;
        DEPTH(1);
    }
    DEPTH(0);
}

#define SWITCH(value, n, k) \
    switch (value) { \
    case 0: DEPTH(n); sink += k; break; \
    case 1: DEPTH(n); sink ^= k + 1; \
    case 2: DEPTH(n); sink -= next() + k; break; \
    case 3: DEPTH(n); sink *= k + 7; break; \
    case 4: DEPTH(n); sink |= k + 9; break; \
    case 5: DEPTH(n); sink &= k + 77; break; \
    case 6: DEPTH(n); sink = next() / (k + 2); break; \
    case 7: DEPTH(n); sink <<= k; break; \
    case 8: DEPTH(n); sink >>= k; break; \
    case 9: DEPTH(n); sink %= k + 10; break; \
    case 10: DEPTH(n); sink = k - next(); break; \
    case 11: DEPTH(n); sink = k * next(); break; \
    case 12: DEPTH(n); sink = k ^ next(); break; \
    case 13: DEPTH(n); sink = k | next(); break; \
    case 14: DEPTH(n); sink = k & next(); break; \
    case 15: DEPTH(n); sink = k + next(); break; \
    }

void jump_tables(void) {
    SWITCH(next(), 0, 1)
    while (next()) {
        SWITCH(next(), 1, 2)
        SWITCH(next(), 1, 3)
    }
    DEPTH(0);
    while (next()) SWITCH(next() & 15, 1, 4)
    DEPTH(0);
}

void cold_parts(void) {
    while (next()) {
        if (next() == 7) complain();
        DEPTH(1);
        if (next() == 8) { complain(); continue; }
        if (next() == 9) abort();
        DEPTH(1);
    }
    DEPTH(0);
}

void calls_that_never_return(void) {
    while (next()) {
        if (__builtin_expect(next() == 1, 0)) sink = next();
        DEPTH(1);
    }
    if (next()) { DEPTH(0); die(); }
    while (next()) {
        if (__builtin_expect(next() == 2, 0)) sink = -next();
        if (next() == 3) __builtin_trap();
        DEPTH(1);
    }
    if (next()) { DEPTH(0); exit(1); }
}

void two_entries(void) {
    if (next()) goto middle;
    do {
        DEPTH(1);
        sink += next();
    middle:
        DEPTH(1);
        sink -= next();
    } while (next());
    DEPTH(0);
}

int tail_call(int (*then)(void)) {
    while (next()) DEPTH(1);
    DEPTH(0);
    return then();
}

int main(void) { return 0; }
