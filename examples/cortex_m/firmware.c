/* Boots a Cortex-M4 and runs a model of one input and one output, with no operating system and no heap.
 *
 * The debugger's semihosting stands in for a sensor: it reads input.bin and writes output.bin. It also writes the
 * run's time to ticks.bin, as a uint32 that counts at 25 MHz. docs/reference/microcontrollers.md has the commands. */
#include "model.h"

#include <string.h>

enum { OPEN = 0x01, WRITE_TEXT = 0x04, WRITE = 0x05, READ = 0x06, EXIT = 0x20 };
enum { FOR_READING = 1, FOR_WRITING = 5, APPLICATION_ENDED = 0x20026 };

typedef struct Timer {
    uint32_t control, value, reload;
} Timer;

/* NOLINTBEGIN(performance-no-int-to-ptr) */
#define TIMER ((volatile Timer *)0x40000000)
#define COPROCESSOR_ACCESS ((volatile uint32_t *)0xe000ed88)

extern char data_start[], data_end[], data_image[], bss_start[], bss_end[];

static uintptr_t ask_debugger(uintptr_t operation, const void *arguments) {
    register uintptr_t r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = arguments;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static void stop(const char *problem) {
    if (problem)
        ask_debugger(WRITE_TEXT, problem);
    ask_debugger(EXIT, (uintptr_t[]){APPLICATION_ENDED, problem != NULL});
}

static void transfer(uintptr_t operation, const char *name, void *data, size_t bytes) {
    uintptr_t mode = operation == READ ? FOR_READING : FOR_WRITING;
    uintptr_t file = ask_debugger(OPEN, (uintptr_t[]){(uintptr_t)name, mode, strlen(name)});
    if (ask_debugger(operation, (uintptr_t[]){file, (uintptr_t)data, bytes}))
        stop("a file is missing or too short\n");
}

__attribute__((noinline)) static void run_model(void) {
    static model_memory memory;
    static _Alignas(8) char input[MODEL_INPUT_0_BYTES], output[MODEL_OUTPUT_0_BYTES];
    transfer(READ, "input.bin", input, sizeof input);
    *TIMER = (Timer){.control = 1, .value = UINT32_MAX, .reload = UINT32_MAX};
    uint32_t start = TIMER->value;
    if (model_run(&memory, (const void *)input, (void *)output) != TENON_OK)
        stop(memory.failure.message);
    uint32_t ticks = start - TIMER->value;
    transfer(WRITE, "output.bin", output, sizeof output);
    transfer(WRITE, "ticks.bin", &ticks, sizeof ticks);
}

static void reset(void) {
    *COPROCESSOR_ACCESS |= 0xf << 20; /* turns the FPU on */
    __asm__ volatile("dsb\nisb" ::: "memory");
    memcpy(data_start, data_image, (size_t)(data_end - data_start));
    memset(bss_start, 0, (size_t)(bss_end - bss_start));
    run_model();
    stop(NULL);
}
/* NOLINTEND(performance-no-int-to-ptr) */

static void fault(void) {
    stop("the processor faulted\n");
}

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {reset, fault, fault};
