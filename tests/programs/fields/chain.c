/* Pointers that no variable ever holds. */
#include "fields.h"

struct city {
    char name[24];
    long people;
};

struct street {
    long length;
    struct city *city;
};

struct house {
    int number;
    struct street *street;
};

KEPT static long people_near(struct house **houses, long index)
{
    return houses[index]->street->city->people; /* = house.street street.city city.people */
}

PROGRAM
{
    OBJECTS(struct house, house, 1);
    OBJECTS(struct street, street, 1);
    OBJECTS(struct city, city, 1);

    house->street = street;
    street->city = city;
    return people_near(&house, hidden(0));
}
