/* Several base classes, an empty one, and a vtable pointer. */
#include "fields.h"

namespace zoo
{
struct Tag {
};

struct Named {
    long unused;
    long name;
};

struct Animal : Tag {
    virtual long legs() const;
    long age;
};

struct Dog : Animal, Named {
    long legs() const override;
    long tricks;
};

KEPT long Animal::legs() const
{
    return age; /* = zoo::Animal.age */
}

KEPT long Dog::legs() const
{
    return name * tricks; /* = zoo::Dog.name zoo::Dog.tricks */
}

KEPT static long count_legs(const Animal *animal)
{
    return animal->legs() + 1; /* = zoo::Animal._vptr */
}
} // namespace zoo

PROGRAM
{
    static zoo::Dog dog;

    return zoo::count_legs(&dog);
}
