/* meta/graph.h: what versions are made of, and what is made of them, from the catalog alone.
 * Thread-safe. */
#pragma once
#include "meta/version.h"

/* Versions and all upstream of them: {"roots", "nodes", "warnings"}. Each node is a summary with
 * "inputs" and "depth", its least distance from a root; the nearest come first. roots are those of
 * versions that no node takes as an input. A warning is {"artifact", "versions", "message"}, for a
 * name of which there are several versions.
 *
 * A recipe may take its own earlier version, which makes a chain that grows every night. Unless
 * `whole` is set, such an input is a node with "earlier", whose own inputs are left out. */
json_t *vercd_graph_upstream(VercdMeta *meta, const json_t *versions, bool whole, GError **error);

/* All that depends on a version: {"ref", "nodes"}. The nodes are as above, with the "owner" of
 * their name. */
json_t *vercd_graph_downstream(VercdMeta *meta, const json_t *version, GError **error);

/* The record of each artifact's latest version. Releases are left out, since they are meant to
 * stay behind. */
json_t *vercd_graph_latest(VercdMeta *meta, GError **error);
