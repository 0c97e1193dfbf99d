/* The worst case for a cache of TNT runs: 64 functions, called through a table, whose branches are coin tosses. */

#include "bare.h"

static volatile unsigned sink;

#define TOSS(bit) if (coins >> (bit) & 1) sink += bit; else sink ^= coins;
#define FOUR(bit) TOSS(bit) TOSS(bit + 1) TOSS(bit + 2) TOSS(bit + 3)
#define DEFINE(name) FUNCTION static void name(unsigned coins) { FOUR(4) FOUR(8) FOUR(12) FOUR(16) }
#define LIST(name) name,
#define EIGHT(each, name) each(name##0) each(name##1) each(name##2) each(name##3) each(name##4) each(name##5) each(name##6) each(name##7)
#define ALL(each) EIGHT(each, a) EIGHT(each, b) EIGHT(each, c) EIGHT(each, d) EIGHT(each, e) EIGHT(each, f) EIGHT(each, g) EIGHT(each, h)

ALL(DEFINE)
static void (*const table[])(unsigned) = {ALL(LIST)};

int main(void) {
    START_TRACE();
    for (int round = 0; round < 6000; round++) {
        MARK_CYCLE();
        table[next_random() >> 18](next_random());
    }
    return 0;
}
