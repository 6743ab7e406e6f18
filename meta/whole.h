/* meta/whole.h: a small stored file, in memory. Thread-safe. */
#pragma once
#include "meta/content.h"

/* Checked as by vercd_content_stream. The caller has bounded the entry's size. */
GBytes *vercd_whole_read(VercdTree *tree, const VercdEntry *entry, GError **error);
