/* Answers made-up requests: a recursive parser, a cache that now and then must grow, and a sort through a pointer.
   With an argument it compresses logs instead. */

#include "bare.h"

#ifndef REQUESTS
#define REQUESTS 24
#endif

static char request[512], *cursor, reply[1024];
static int values[256], value_count;
static unsigned cache[4096], spare[4096], cache_size = 16, cache_used;

FUNCTION static char *make_expression(char *out, int depth) {
    if (depth == 0 || (depth < 3 && next_random() % 4 == 0)) {
        for (int digits = 1 + next_random() % 4; digits; digits--)
            *out++ = '0' + next_random() % 10;
        return out;
    }
    *out++ = '(';
    out = make_expression(out, depth - 1);
    *out++ = "+-*"[next_random() % 3];
    out = make_expression(out, depth - 1);
    *out++ = ')';
    return out;
}

FUNCTION static void read_request(void) {
    system_call(SYS_YIELD);
    *make_expression(request, 3 + next_random() % 3) = 0;
    cursor = request;
    value_count = 0;
}

FUNCTION static int parse_number(void) {
    int value = 0;
    while (*cursor >= '0' && *cursor <= '9')
        value = value * 10 + *cursor++ - '0';
    return values[value_count++] = value;
}

static unsigned parse_expression(void);

FUNCTION static unsigned parse_operand(void) {
    if (*cursor != '(')
        return parse_number();
    cursor++;
    unsigned value = parse_expression();
    cursor++;
    return value;
}

FUNCTION static unsigned parse_expression(void) {
    unsigned left = parse_operand();
    switch (*cursor) {
    case '+': cursor++; return left + parse_operand();
    case '-': cursor++; return left - parse_operand();
    case '*': cursor++; return left * parse_operand();
    default: return left;
    }
}

FUNCTION static unsigned hash(unsigned key) {
    for (int round = 0; round < 3; round++)
        key = (key ^ key >> 15) * 0x2c1b3c6d;
    return key >> 7;
}

FUNCTION static unsigned *cache_find(unsigned key) {
    unsigned at = hash(key);
    while (cache[at & (cache_size - 1)] && cache[at & (cache_size - 1)] != key)
        at++;
    return &cache[at & (cache_size - 1)];
}

FUNCTION static void cache_grow(void) {
    unsigned old_size = cache_size;
    for (unsigned at = 0; at < old_size; at++)
        spare[at] = cache[at], cache[at] = 0;
    cache_size *= 2;
    for (unsigned at = 0; at < old_size; at++)
        if (spare[at])
            *cache_find(spare[at]) = spare[at];
}

FUNCTION static void cache_insert(unsigned key) {
    if (4 * cache_used >= 3 * cache_size)
        cache_grow();
    unsigned *slot = cache_find(key);
    cache_used += !*slot;
    *slot = key;
}

FUNCTION static int ascending(int a, int b) { return a < b; }
FUNCTION static int descending(int a, int b) { return a > b; }

FUNCTION static void quicksort(int *items, int count, int (*before)(int, int)) {
    if (count < 2)
        return;
    int pivot = items[count - 1], low = 0;
    for (int at = 0; at < count - 1; at++) {
        int item = items[at];
        if (before(item, pivot))
            items[at] = items[low], items[low++] = item;
    }
    items[count - 1] = items[low], items[low] = pivot;
    quicksort(items, low, before);
    quicksort(items + low + 1, count - low - 1, before);
}

FUNCTION static char *format_number(char *out, unsigned value) {
    if (value >= 10)
        out = format_number(out, value / 10);
    *out++ = '0' + value % 10;
    return out;
}

FUNCTION static void write_reply(unsigned result) {
    char *out = format_number(reply, result);
    for (int at = 0; at < value_count; at++)
        *out++ = ' ', out = format_number(out, values[at]);
    system_call(SYS_YIELD);
}

FUNCTION static void handle_request(void) {
    read_request();
    unsigned result = parse_expression();
    for (int at = 0; at < value_count; at++)
        cache_insert(values[at] + 1);
    quicksort(values, value_count, result & 1 ? ascending : descending);
    write_reply(result);
}

FUNCTION static int longest_match(const char *text, int at, int size) {
    int best = 0;
    for (int from = at > 24 ? at - 24 : 0; from < at; from++) {
        int length = 0;
        while (at + length < size && text[from + length] == text[at + length])
            length++;
        best = length > best ? length : best;
    }
    return best;
}

FUNCTION static unsigned checksum(const char *text, int size) {
    unsigned sum = 0;
    for (int at = 0; at < size; at++)
        for (int bit = 0; bit < 8; bit++)
            sum = sum >> 1 ^ (-((sum ^ text[at] >> bit) & 1) & 0xedb88320);
    return sum;
}

FUNCTION static void compress_log(void) {
    int size = make_expression(request, 4) - request, written = 0;
    for (int at = 0; at < size; written++) {
        int length = longest_match(request, at, size);
        reply[written] = length > 1 ? length : request[at];
        at += length > 1 ? length : 1;
    }
    *format_number(reply + written, checksum(reply, written)) = 0;
    system_call(SYS_YIELD);
}

FUNCTION static void serve(void (*task)(void), int count) {
    for (; count > 0; count--) {
        MARK_CYCLE();
        task();
    }
}

int main(int argc) {
    START_TRACE();
    serve(argc > 1 ? compress_log : handle_request, argc > 1 ? REQUESTS / 4 : REQUESTS);
    return 0;
}
