/* Makes a newer x86 CPU look like a laptop's to one program, by hiding all that came after AVX2.
 *
 *     cc -shared -fPIC -O2 recipes/benchmarks/avx2_only.c -o avx2_only.so
 *     LD_PRELOAD=$PWD/avx2_only.so python recipes/benchmarks/...
 *
 * Libraries choose their kernels by the instruction CPUID, and ONNX Runtime has no setting that overrides it. Linux can
 * make that instruction fault, where /proc/cpuinfo lists cpuid_fault, and the handler here answers in its place.
 */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static long allow_cpuid(int allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed); }

static void answer(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const unsigned char *code = (const unsigned char *)registers[REG_RIP];
    if (info->si_code != SI_KERNEL || code[0] != 0x0f || code[1] != 0xa2) {
        signal(number, SIG_DFL); /* a real fault, which now happens again */
        return;
    }
    unsigned leaf = registers[REG_RAX], part = registers[REG_RCX], a, b, c, d;
    allow_cpuid(1);
    __cpuid_count(leaf, part, a, b, c, d);
    allow_cpuid(0);
    if (leaf == 7 && part == 0) { /* the bits of AVX-512 and AMX */
        b &= ~0xdc230000u;
        c &= ~0x00005842u;
        d &= ~0x03c0010cu;
    } else if (leaf == 7) { /* VNNI, bf16, AVX10 */
        a = b = c = d = 0;
    }
    registers[REG_RAX] = a, registers[REG_RBX] = b, registers[REG_RCX] = c, registers[REG_RDX] = d;
    registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void start(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = answer, .sa_flags = SA_SIGINFO}, NULL);
    if (allow_cpuid(0)) {
        perror("avx2_only: this machine cannot hide its instructions");
        exit(1);
    }
}
