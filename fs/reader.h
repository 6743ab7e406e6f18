/* fs/reader.h: the process behind a request, as /proc shows it. The kernel names a thread, and
 * gives 0 for one that this daemon cannot see. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    pid_t process, parent; /* 0 if it is gone or unknown */
    char name[32];
} VercdReader;

VercdReader vercd_reader_of(pid_t thread);
/* "cat (pid 7)". */
char *vercd_reader_describe(const VercdReader *self);
/* Its arguments, without the program's name. */
char **vercd_reader_arguments(const VercdReader *self);
/* Whether a recipe that this daemon runs is among its ancestors. */
bool vercd_reader_is_build(const VercdReader *self);
/* Writes a line to its terminal, if it has one. */
void vercd_reader_tell(const VercdReader *self, const char *text);

/* Whether the thread has a signal pending that is meant to end it, or its wait. */
bool vercd_reader_must_stop(pid_t thread);
/* Whether it has one pending that kills it, so that it will never see what its call returns. */
bool vercd_reader_is_dying(pid_t thread);
