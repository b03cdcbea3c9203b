/* References, and a small class that is passed in registers. */
#include "fields.h"

struct Point {
    long x;
    long y;
};

struct Span {
    const Point *first;
    long count;
};

struct Marker {
    long unused;
    Point &where;
};

KEPT static long height(const Marker &marker)
{
    return marker.where.y; /* = Marker.where Point.y */
}

KEPT static long sum_of_heights(Span span)
{
    long sum = 0;

    for (long i = 0; i < span.count; i++)
        sum = sum * 3 + span.first[i].y; /* = Point.y */
    return sum;
}

PROGRAM
{
    OBJECTS(Point, points, COUNT);

    return height(Marker{0, *points}) + sum_of_heights(Span{points, hidden(COUNT)});
}
