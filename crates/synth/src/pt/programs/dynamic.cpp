// Everything that upsets a call stack: lazy binding, callbacks, tail calls, longjmp, exceptions and a signal.

#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <unistd.h>

#define FUNCTION extern "C" __attribute__((noipa))

extern "C" int library_apply(int (*)(int), int);

static std::jmp_buf target;
static volatile int sink;

FUNCTION int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2) + sink; }
FUNCTION int tail_call(int n) { return fibonacci(n + 1); }
FUNCTION int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
FUNCTION void on_signal(int) { sink = fibonacci(3); }
FUNCTION void probe() { sink = 0; }

FUNCTION void jump_from(int depth) {
    if (depth == 0)
        std::longjmp(target, 1);
    if (depth > 0)
        jump_from(depth - 1);
    sink = 0;
}

FUNCTION void catch_jump() {
    if (!setjmp(target))
        jump_from(5);
    probe();
    sink = 0;
}

struct Guard {
    ~Guard() { sink = 0; }
};

FUNCTION void thrower(int depth) {
    if (depth == 0)
        throw 1;
    if (depth > 0)
        thrower(depth - 1);
    sink = 0;
}

FUNCTION void guarded() {
    Guard guard;
    thrower(1);
}

FUNCTION void catch_exception() {
    try {
        guarded();
    } catch (int) {
    }
    probe();
    sink = 0;
}

FUNCTION void take_signal() {
    std::raise(SIGUSR1);
    probe();
    sink = 0;
}

FUNCTION void begin_deep(int depth) {
    if (depth > 0)
        begin_deep(depth - 1);
    else
        __asm__ volatile("int3");
    sink = 0;
}

int main() {
    std::signal(SIGUSR1, on_signal);
    // The first exception binds dozens of symbols, which would take long to step through.
    catch_exception();
    begin_deep(2);
    for (volatile int round = 0; round < 2; round = round + 1) {
        __asm__ volatile(".byte 0x0f, 0x1f, 0x80, 'P', 'T', 'P', 'T'");
        int items[] = {5, 3, 8, 1, 9, 2, 7, 4};
        std::qsort(items, 8, sizeof *items, compare);
        sink = library_apply(tail_call, 6) & 0;
        catch_jump();
        take_signal();
        if (round == 0)
            catch_exception();
    }
    _exit(0);
}
