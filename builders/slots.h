/* builders/slots.h: the share of this machine that each running build has. Thread-safe. */
#pragma once
#include "base/progress.h"

typedef struct VercdSlots VercdSlots;
/* A place in the queue, and then a share. */
typedef struct VercdSlot VercdSlot;

VercdSlots *vercd_slots_new(unsigned jobs);
void vercd_slots_free(VercdSlots *self);
void vercd_slots_set_jobs(VercdSlots *self, unsigned jobs);
unsigned vercd_slots_jobs(VercdSlots *self);

/* Joins the queue, and calls granted, perhaps at once, when the recipe's resources are free. It is
 * called under a lock, and must be quick. The GPUs to choose from are those of the tools'
 * CUDA_VISIBLE_DEVICES, or else the machine's. Fails if this machine can never satisfy it. */
VercdSlot *vercd_slots_ask(VercdSlots *self, const json_t *recipe, const json_t *tools,
                           void (*granted)(void *), void *data, GError **error);
/* Waits for a slot, and adds what it grants to terms. */
VercdSlot *vercd_slots_await(VercdSlots *self, const json_t *recipe, json_t *terms,
                             VercdProgress *progress, GError **error);
bool vercd_slot_is_granted(VercdSlot *slot);
/* For CUDA_VISIBLE_DEVICES; NULL if it asked for none. */
char *vercd_slot_gpus(VercdSlot *slot);
/* Sets that variable among the "grants" of terms. */
void vercd_slot_grant(VercdSlot *slot, json_t *terms);
void vercd_slot_free(VercdSlot *slot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdSlot, vercd_slot_free)
