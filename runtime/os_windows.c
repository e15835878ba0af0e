/* This needs only kernel32, which every program links. */
#define WIN32_LEAN_AND_MEAN
#include <malloc.h>
#include <stdlib.h>
#include <windows.h>

#include "runtime/os.h"

/* The mask covers one group of 64 CPUs, and is empty if the process has spread beyond that. */
int tw_usable_cpus(void) {
    DWORD_PTR allowed = 0;
    DWORD_PTR all = 0;
    long count = 0;
    for (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all); allowed != 0; allowed &= allowed - 1) {
        ++count;
    }
    return tw_limited_threads(count > 0 ? count : (long)GetActiveProcessorCount(ALL_PROCESSOR_GROUPS));
}

const char *tw_setting(const char *name) {
    return getenv(name);
}

void *tw_allocate(size_t bytes) {
    return _aligned_malloc(bytes, TW_MEMORY_ALIGNMENT);
}

void tw_free(void *memory) {
    _aligned_free(memory);
}

uintptr_t tw_this_thread(void) {
    return GetCurrentThreadId();
}

int64_t tw_nanoseconds(void) {
    LARGE_INTEGER ticks;
    LARGE_INTEGER per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (int64_t)((double)ticks.QuadPart * 1e9 / (double)per_second.QuadPart);
}

void tw_yield(void) {
    SwitchToThread();
}

static SRWLOCK lock = SRWLOCK_INIT;
static CONDITION_VARIABLE wake = CONDITION_VARIABLE_INIT;

static DWORD WINAPI run_routine(void *routine) {
    ((void (*)(void))routine)();
    return 0;
}

/* A DLL is unloaded under the loader's lock, which a thread needs in order to end, so it could never wait for
 * its threads. Once it has any, it stays in memory instead. */
int tw_start_threads(int count, void (*routine)(void)) {
    HMODULE own = NULL;
    if (!GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                            (LPCWSTR)&lock, &own)) {
        return 0;
    }
    for (int started = 0; started < count; ++started) {
        const HANDLE thread = CreateThread(NULL, TW_LEAST_STACK_BYTES, run_routine, (void *)routine,
                                           STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
        if (thread == NULL) {
            return started;
        }
        CloseHandle(thread);
    }
    return count;
}

void tw_stop_threads(void (*ask_to_return)(void)) {
    (void)ask_to_return;
}

bool tw_on_fork(void (*in_child)(void)) {
    (void)in_child;
    return true;
}

void tw_sleep_until(bool (*is_ready)(void)) {
    AcquireSRWLockExclusive(&lock);
    while (!is_ready()) {
        SleepConditionVariableSRW(&wake, &lock, INFINITE, 0);
    }
    ReleaseSRWLockExclusive(&lock);
}

void tw_wake_sleepers(void) {
    AcquireSRWLockExclusive(&lock);
    WakeAllConditionVariable(&wake);
    ReleaseSRWLockExclusive(&lock);
}

/* Objects expect two things of their compiler's library, on whose names MinGW and MSVC do not agree. So the
 * tool points them here, and they link with either. This first one is never called. */
void tw_uses_floats(void) {}

/* A function with a large frame calls this with the frame's size in rax, to touch each page in turn, since
 * the stack grows by one page at a time. It keeps every register. */
#if defined(__GNUC__) || defined(__clang__)
__attribute__((naked)) void tw_probe_stack(void) {
    __asm__(
        "    push %rax\n"
        "    neg %rax\n"
        "    add %rsp, %rax\n"
        "    push %rcx\n"
        "    mov %rsp, %rcx\n"
        "    jmp 2f\n"
        "1:  testb $0, (%rcx)\n"
        "2:  sub $4096, %rcx\n"
        "    cmp %rax, %rcx\n"
        "    ja 1b\n"
        "    testb $0, (%rax)\n"
        "    pop %rcx\n"
        "    pop %rax\n"
        "    ret\n");
}
#else
#define TW_QUOTED(name) #name
#define TW_NAME_OF(macro) TW_QUOTED(macro)
#pragma comment(linker, "/alternatename:" TW_NAME_OF(tw_probe_stack) "=__chkstk")
#endif
