/* split/arc.h: points and great-circle arcs on the unit sphere, which has no poles and no date
 * line. A gap is the sine of an angle, and 1 from a right angle on; gaps add up as distances do, in
 * that no detour is shorter. */
#pragma once
#include <stdbool.h>

typedef struct {
    double x[3];
} VercdVector;

/* At most a right angle long. It may be a single point. */
typedef struct {
    VercdVector a, b;
    bool is_point;
    VercdVector normal, from_a, from_b; /* the last two point along the arc */
} VercdArc;

VercdVector vercd_vector_at(double latitude, double longitude);
double vercd_vector_dot(const VercdVector *a, const VercdVector *b);
/* Half way from a to b. False if they are opposite. */
bool vercd_vector_between(const VercdVector *a, const VercdVector *b, VercdVector *middle);

/* The gap within which lie all points that are so many metres apart on Earth, or less. */
double vercd_gap_of_metres(double metres);

VercdArc vercd_arc_between(const VercdVector *a, const VercdVector *b);
double vercd_arc_squared_gap_to_point(const VercdArc *self, const VercdVector *point);
double vercd_arc_gap(const VercdArc *self, const VercdArc *other);
/* For arcs that do not touch: the normal, on self's side, of the great circle midway between their
 * nearest points. False if there is none. */
bool vercd_arc_divide(const VercdArc *self, const VercdArc *other, VercdVector *normal);
