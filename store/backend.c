#include "store/backend.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

bool vercd_source_of_bytes(VercdRange range, void *out, void *bytes, GError **error)
{
    memcpy(out, (const char *)g_bytes_get_data(bytes, NULL) + range.offset, range.length);
    return true;
}

bool vercd_fail_absent(GError **error)
{
    return vercd_fail(error, VERCD_ERROR_NOT_FOUND, "there is no such object");
}

bool vercd_fail_exists(GError **error)
{
    return vercd_fail(error, VERCD_ERROR_EXISTS, "it already exists");
}

bool vercd_fail_changed(GError **error)
{
    return vercd_fail(error, VERCD_ERROR_CHANGED, "it has changed since it was listed");
}

bool vercd_fail_too_short(GError **error, VercdRange range)
{
    return vercd_fail(error, VERCD_ERROR_DAMAGED,
                      "it is shorter than the %" PRIu64 " bytes expected",
                      range.offset + range.length);
}

bool vercd_fail_too_long(GError **error, size_t limit)
{
    return vercd_fail(error, VERCD_ERROR_DAMAGED, "it is larger than the limit of %s",
                      vercd_format_size(limit).text);
}
