/* Link this into a test program built with --coverage, and a test that crashes still writes its coverage.
   Compile it without --coverage. */

#define _XOPEN_SOURCE 700
#include <signal.h>
#include <stddef.h>

void __gcov_dump(void);

/* The handler has been reset by now, so the process dies of its own signal and keeps its true verdict. */
static void dump_and_die(int number) {
    __gcov_dump();
    raise(number);
}

__attribute__((constructor)) static void watch_for_crashes(void) {
    /* A stack of its own, or the handler could not run after a stack overflow. */
    static char spare_stack[1 << 18];
    const stack_t stack = {.ss_sp = spare_stack, .ss_size = sizeof spare_stack};
    sigaltstack(&stack, NULL);

    const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTERM};
    const struct sigaction action = {.sa_handler = dump_and_die, .sa_flags = SA_ONSTACK | SA_RESETHAND | SA_NODEFER};
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++) {
        sigaction(fatal[i], &action, NULL);
    }
}
