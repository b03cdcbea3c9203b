/* A rare path, which GCC moves out of the function. */
#include "fields.h"

struct health {
    long beats;
    long unused;
    long faults;
};

struct patient {
    long unused;
    struct health *health;
};

KEPT __attribute__((cold)) static void raise_alarm(void)
{
    hidden(0);
}

KEPT static long check(const struct patient *patient, long pulse)
{
    patient->health->beats++; /* = patient.health health.beats */
    if (!pulse) {
        patient->health->faults++; /* = health.faults ?patient.health */
        raise_alarm();
    }
    return pulse;
}

PROGRAM
{
    OBJECTS(struct patient, patient, 1);
    OBJECTS(struct health, health, 1);

    patient->health = health;
    return check(patient, hidden(0)) + check(patient, hidden(1));
}
