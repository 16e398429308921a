/* Makes a program built with --coverage write its counters, and the stack where it stood, when it crashes, is
   terminated, trips a sanitizer or calls _exit. `whodunit flags --libs` links it in.

   Built with RESCUE it is preloaded instead, into a program that was linked without it. There the only way to
   the counters is exit(), which loses the true verdict, so that comes from another run. */

#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#ifdef __linux__
#include <link.h>
#include <sys/syscall.h>
#include <unwind.h>
#endif

#define SHARED __attribute__((weak, visibility("default")))
#define COUNT(array) (sizeof(array) / sizeof *(array))

static const int FATAL[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGPIPE, SIGALRM, SIGTERM};
static struct sigaction previous[COUNT(FATAL)];
static char stack_file[4096];

/* Each shared library has counters of its own, and so a copy of this file. They meet in this list. */
struct module {
    void (*dump)(void);
    struct module *next;
};
SHARED struct module *whodunit_modules;

#ifdef RESCUE
static void dump(void) {}
#else
void __gcov_dump(void);
void __gcov_reset(void);

/* The reset lets a program that lives on, or the parent of a vfork, write the rest of its counts later. */
static void dump(void) {
    __gcov_dump();
    __gcov_reset();
}
#endif
static struct module self = {dump, NULL};

#ifdef __linux__
/* Each distinct address on the stack, with how many frames stand there: a runaway recursion has few. */
static struct place {
    ElfW(Addr) address;
    unsigned long frames;
} places[128];
static size_t place_count;
static int stack_output;

static int write_if_inside(struct dl_phdr_info *module, size_t size, void *argument) {
    const struct place *place = argument;
    const ElfW(Addr) offset = place->address - module->dlpi_addr;
    (void)size;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && offset - segment->p_vaddr < segment->p_memsz) {
            static char program[4096], line[4200];
            if (!*module->dlpi_name && readlink("/proc/self/exe", program, sizeof program - 1) < 0)
                return 1;
            int length = snprintf(line, sizeof line, "%lu %lx %.4096s\n", place->frames, (unsigned long)offset,
                                  *module->dlpi_name ? module->dlpi_name : program);
            return write(stack_output, line, length) ? 1 : -1;
        }
    }
    return 0;
}

/* A new address is written at once, since the next step of the walk may crash. Repeats are written at the end. */
static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *depth) {
    int exact = 0;
    ElfW(Addr) address = _Unwind_GetIPInfo(context, &exact);
    address -= !exact; /* A return address may lie on the line after its call. */
    size_t i = 0;
    while (i < place_count && places[i].address != address)
        i++;
    if (i < place_count) {
        places[i].frames++;
    } else if (place_count < COUNT(places)) {
        places[place_count++] = (struct place){address, 0};
        dl_iterate_phdr(write_if_inside, &(struct place){address, 1});
    }
    return ++*(long *)depth < 1000000 ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* After a blank line, a line for each place: frames, offset and module. */
static void write_stack(void) {
    long depth = 0;
    place_count = 0;
    stack_output = open(stack_file, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (stack_output < 0)
        return;
    if (write(stack_output, "\n", 1) == 1)
        _Unwind_Backtrace(note_frame, &depth);
    for (size_t i = 0; i < place_count; i++)
        if (places[i].frames)
            dl_iterate_phdr(write_if_inside, &places[i]);
    close(stack_output);
}
#else
static void write_stack(void) {}
#endif

/* Counters first: walking a smashed stack may crash again. */
static void last_words(void) {
    for (struct module *module = whodunit_modules; module; module = module->next)
        module->dump();
    write_stack();
#ifdef RESCUE
    exit(1);
#endif
}

static void on_signal(int number, siginfo_t *info, void *context) {
    (void)context;
    last_words();
    for (size_t i = 0; i < COUNT(FATAL); i++)
        if (FATAL[i] == number)
            sigaction(number, &previous[i], NULL);
    /* A fault happens again by itself, in the place where a sanitizer expects to find it. */
    const int is_fault = number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL;
    if (!is_fault || info->si_code <= 0)
        raise(number);
}

#ifdef __linux__
SHARED void _exit(int status) {
    last_words();
    for (;;)
        syscall(SYS_exit_group, status);
}

SHARED void _Exit(int status) { _exit(status); }

__attribute__((weak)) void __sanitizer_set_death_callback(void (*callback)(void));
#endif

__attribute__((constructor)) static void arrive(void) {
    self.next = whodunit_modules;
    whodunit_modules = &self;
    if (getenv("GCOV_PREFIX"))
        snprintf(stack_file, sizeof stack_file, "%s/stack", getenv("GCOV_PREFIX"));
    if (self.next)
        return;

    /* A stack of its own, or the handler could not run after a stack overflow. */
    static char spare_stack[1 << 18];
    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_DISABLE))
        sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < COUNT(FATAL); i++)
        if (sigaction(FATAL[i], NULL, &previous[i]) == 0 && previous[i].sa_handler != SIG_IGN)
            sigaction(FATAL[i], &action, NULL);
#ifdef __linux__
    at_quick_exit(last_words);
    if (__sanitizer_set_death_callback)
        __sanitizer_set_death_callback(last_words);
#endif
}

/* After dlclose, nothing may point into this copy. */
__attribute__((destructor)) static void depart(void) {
    for (struct module **link = &whodunit_modules; *link; link = &(*link)->next) {
        if (*link == &self) {
            *link = self.next;
            break;
        }
    }
    struct sigaction current;
    for (size_t i = 0; i < COUNT(FATAL); i++)
        if (sigaction(FATAL[i], NULL, &current) == 0 && current.sa_sigaction == on_signal)
            sigaction(FATAL[i], &previous[i], NULL);
}
