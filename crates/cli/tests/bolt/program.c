/* A small interpreter, with hot and cold paths, a jump table, a callback and calls into the C library.
   With an argument, it stops for a tracer and prints nothing. */

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa))

FUNCTION static unsigned rare(unsigned value) { return value * 2654435761u >> 3; }

FUNCTION static unsigned step(unsigned value, unsigned op) {
    switch (op % 7) {
    case 0: return value + 17;
    case 1: return value ^ value >> 5;
    case 2: return value * 33;
    case 3: return value - op;
    case 4: return value << 3 | value >> 29;
    case 5: return ~value;
    default: return value % 16 == 0 ? rare(value) + 1 : value + op;
    }
}

FUNCTION static int compare(const void *a, const void *b) {
    return (*(const unsigned *)a > *(const unsigned *)b) - (*(const unsigned *)a < *(const unsigned *)b);
}

int main(int argc, char **argv) {
    unsigned values[20], value = 1;
    if (argc > 1)
        __asm__ volatile("int3");
    for (unsigned at = 0; at < 20; at++) {
        for (unsigned op = 0; op < 30; op++)
            value = step(value, at * op + (value >> 9));
        values[at] = value;
    }
    qsort(values, 20, sizeof *values, compare);
    if (argc > 1)
        _exit(0);
    for (unsigned at = 0; at < 20; at++)
        printf("%u\n", values[at]);
}
