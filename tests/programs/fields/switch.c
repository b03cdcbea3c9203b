/* Code that is reached only through a jump table, with a pointer that has no name. */
#include "fields.h"

struct registers {
    long a;
    int b;
    long c;
    int d;
    long e;
    int f;
};

struct machine {
    long unused;
    struct registers *registers;
};

KEPT static long execute(const struct machine *machine, long code)
{
    machine->registers->a = 1; /* = machine.registers registers.a */
    switch (code) {
    case 0:
        return machine->registers->b; /* = registers.b ?registers */
    case 1:
        return machine->registers->c * 3; /* = registers.c ?registers */
    case 2:
        return machine->registers->d + 7; /* = registers.d ?registers */
    case 3:
        return machine->registers->e ^ 5; /* = registers.e ?registers */
    case 4:
        return machine->registers->f * 9L; /* = registers.f ?registers */
    default:
        return 0;
    }
}

PROGRAM
{
    OBJECTS(struct machine, machine, 1);

    OBJECTS(struct registers, registers, 1);
    long sum = 0;

    machine->registers = registers;
    for (long code = 0; code < 64; code++)
        sum += execute(machine, hidden(code % 6));
    return sum;
}
