/* Burns CPU in a thread, a child process and itself; touches pages; exits with status 3. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGES 5000

static long milliseconds;

#define BURN(name)                                                              \
    __attribute__((noinline)) void *name(void *unused) {                        \
        struct timespec used;                                                   \
        do {                                                                    \
            for (volatile int step = 0; step < 200000; step++) {}               \
            clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);                      \
        } while (used.tv_sec * 1000 + used.tv_nsec / 1000000 < milliseconds);   \
        return unused;                                                          \
    }

BURN(burn_in_thread)
BURN(burn_in_child)
BURN(burn_in_main)

int main(int count, char **arguments) {
    milliseconds = count > 1 ? atol(arguments[1]) : 100;
    pthread_t thread;
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        burn_in_child(NULL);
        _exit(0);
    }
    pthread_create(&thread, NULL, burn_in_thread, NULL);
    burn_in_main(NULL);
    long page = sysconf(_SC_PAGESIZE);
    volatile char *memory = mmap(NULL, PAGES * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, PAGES * page, MADV_NOHUGEPAGE);
    for (long index = 0; index < PAGES; index++)
        memory[index * page] = 1;
    pthread_join(thread, NULL);
    wait(NULL);
    return 3;
}
