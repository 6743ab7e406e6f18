#include "split/arc.h"

#include <glib.h>
#include <math.h>

/* WGS 84 curves most sharply along a meridian at the equator. On a sphere of that radius no two
 * places are further apart than on Earth, and none are over 1% nearer. */
#define LEAST_EARTH_RADIUS 6335439.0
/* Some micrometres, below which rounding decides directions. */
#define NEGLIGIBLE 1e-12

VercdVector vercd_vector_at(double latitude, double longitude)
{
    double north = latitude * G_PI / 180, east = longitude * G_PI / 180;
    return (VercdVector){{cos(north) * cos(east), cos(north) * sin(east), sin(north)}};
}

double vercd_vector_dot(const VercdVector *a, const VercdVector *b)
{
    return a->x[0] * b->x[0] + a->x[1] * b->x[1] + a->x[2] * b->x[2];
}

static VercdVector cross(const VercdVector *a, const VercdVector *b)
{
    return (VercdVector){{a->x[1] * b->x[2] - a->x[2] * b->x[1],
                          a->x[2] * b->x[0] - a->x[0] * b->x[2],
                          a->x[0] * b->x[1] - a->x[1] * b->x[0]}};
}

static VercdVector mix(const VercdVector *a, double of_a, const VercdVector *b, double of_b)
{
    return (VercdVector){{a->x[0] * of_a + b->x[0] * of_b, a->x[1] * of_a + b->x[1] * of_b,
                          a->x[2] * of_a + b->x[2] * of_b}};
}

static bool normalize(VercdVector *vector)
{
    double length = sqrt(vercd_vector_dot(vector, vector));
    if (length < NEGLIGIBLE)
        return false;
    *vector = mix(vector, 1 / length, vector, 0);
    return true;
}

bool vercd_vector_between(const VercdVector *a, const VercdVector *b, VercdVector *middle)
{
    *middle = mix(a, 1, b, 1);
    return normalize(middle);
}

double vercd_gap_of_metres(double metres)
{
    return sin(metres / LEAST_EARTH_RADIUS) + 2 * NEGLIGIBLE;
}

VercdArc vercd_arc_between(const VercdVector *a, const VercdVector *b)
{
    /* Unlike a x b, this keeps its precision when b is close to a. */
    VercdVector step = mix(b, 1, a, -1), normal = cross(a, &step);
    bool is_point = !normalize(&normal);
    return (VercdArc){*a, *b, is_point, normal, cross(&normal, a), cross(b, &normal)};
}

/* Whether the nearest point of the whole great circle lies on the arc. */
static bool is_beside(const VercdArc *self, const VercdVector *point)
{
    return !self->is_point && vercd_vector_dot(point, &self->from_a) >= 0 &&
           vercd_vector_dot(point, &self->from_b) >= 0;
}

double vercd_arc_squared_gap_to_point(const VercdArc *self, const VercdVector *point)
{
    if (is_beside(self, point)) {
        double height = vercd_vector_dot(point, &self->normal);
        return height * height;
    }
    VercdVector to_a = mix(point, 1, &self->a, -1), to_b = mix(point, 1, &self->b, -1);
    double squared_chord = MIN(vercd_vector_dot(&to_a, &to_a), vercd_vector_dot(&to_b, &to_b));
    return squared_chord < 2 ? squared_chord * (1 - squared_chord / 4) : 1;
}

static bool crosses(const VercdArc *self, const VercdArc *other)
{
    double a = vercd_vector_dot(&other->a, &self->normal),
           b = vercd_vector_dot(&other->b, &self->normal);
    VercdVector on_circle = mix(&other->a, fabs(b), &other->b, fabs(a));
    return a * b < 0 && is_beside(self, &on_circle);
}

double vercd_arc_gap(const VercdArc *self, const VercdArc *other)
{
    if (crosses(self, other))
        return 0;
    double ends[] = {vercd_arc_squared_gap_to_point(self, &other->a),
                     vercd_arc_squared_gap_to_point(self, &other->b),
                     vercd_arc_squared_gap_to_point(other, &self->a),
                     vercd_arc_squared_gap_to_point(other, &self->b)};
    return sqrt(MIN(MIN(ends[0], ends[1]), MIN(ends[2], ends[3])));
}

static VercdVector nearest_point(const VercdArc *self, const VercdVector *point)
{
    VercdVector foot = mix(point, 1, &self->normal, -vercd_vector_dot(point, &self->normal)),
                to_a = mix(point, 1, &self->a, -1), to_b = mix(point, 1, &self->b, -1);
    if (is_beside(self, point) && normalize(&foot))
        return foot;
    return vercd_vector_dot(&to_a, &to_a) < vercd_vector_dot(&to_b, &to_b) ? self->a : self->b;
}

bool vercd_arc_divide(const VercdArc *self, const VercdArc *other, VercdVector *normal)
{
    const VercdVector *ends[] = {&self->a, &self->b, &other->a, &other->b};
    for (int i = 0; i < 4; i++) {
        VercdVector across = nearest_point(i < 2 ? other : self, ends[i]),
                    step = i < 2 ? mix(ends[i], 1, &across, -1) : mix(&across, 1, ends[i], -1);
        if (i == 0 || vercd_vector_dot(&step, &step) < vercd_vector_dot(normal, normal))
            *normal = step;
    }
    return normalize(normal);
}
