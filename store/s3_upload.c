#include "store/s3_upload.h"

#include "base/hash.h"
#include "base/io.h"

#include <string.h>

#define PART_SIZE (16 * VERCD_MIB)
#define PART_LIMIT 10000
#define MARK_HEADER "x-amz-meta-vercd-upload"

typedef struct {
    VercdS3Client *client;
    const char *key;
    uint64_t size;
    VercdStoreSource source;
    void *data;
    VercdHex mark;     /* kept with the object, to tell later whose it is */
    const char *query; /* names the multipart upload */
} Upload;

/* Adds the part's entry to parts, unless that is NULL. */
static bool put_range(const Upload *upload, VercdRange range, const char *query, GString *parts,
                      GError **error)
{
    g_autofree char *buffer = g_malloc(range.length);
    if (range.length > 0 && !upload->source(range, buffer, upload->data, error))
        return false;
    g_autoptr(GBytes) body = g_bytes_new_static(buffer, range.length);
    g_auto(VercdS3Call) call = {.method = "PUT", .key = upload->key, .query = query, .body = body};
    if (!vercd_s3_send(upload->client, &call, error))
        return false;
    if (parts != NULL) {
        g_autofree char *tag = g_utf8_make_valid(vercd_reply_header(&call.reply, "etag"), -1);
        g_autofree char *element = g_markup_printf_escaped("<ETag>%s</ETag>", tag);
        g_string_append(parts, element);
    }
    return true;
}

static bool has_our_mark(const Upload *upload)
{
    g_auto(VercdS3Call) call = {
        .method = "GET", .key = upload->key, .headers = {"range: bytes=0-0"}};
    return vercd_s3_send(upload->client, &call, NULL) &&
           g_strcmp0(vercd_reply_header(&call.reply, MARK_HEADER), upload->mark.text) == 0;
}

static bool complete(const Upload *upload, const GString *parts, GError **error)
{
    g_autoptr(GBytes) body = g_bytes_new_static(parts->str, parts->len);
    g_auto(VercdS3Call) call = {.method = "POST",
                                .key = upload->key,
                                .query = upload->query,
                                .body = body,
                                .result = "CompleteMultipartUploadResult"};
    g_autoptr(GError) problem = NULL;
    if (vercd_s3_send(upload->client, &call, &problem))
        return true;
    /* An attempt whose reply was lost may have finished it. */
    return (vercd_s3_call_failed_with(&call, "NoSuchUpload") && has_our_mark(upload)) ||
           vercd_propagate(error, &problem);
}

static bool put_parts(const Upload *upload, GError **error)
{
    uint64_t part_size = MAX(PART_SIZE, upload->size / PART_LIMIT + 1);
    g_autoptr(GString) parts = g_string_new("<CompleteMultipartUpload>");
    unsigned number = 1;
    for (uint64_t offset = 0; offset < upload->size; offset += part_size, number++) {
        g_autofree char *query = g_strdup_printf("partNumber=%u&%s", number, upload->query);
        VercdRange range = {offset, MIN(part_size, upload->size - offset)};
        g_string_append_printf(parts, "<Part><PartNumber>%u</PartNumber>", number);
        if (!put_range(upload, range, query, parts, error))
            return false;
        g_string_append(parts, "</Part>");
    }
    g_string_append(parts, "</CompleteMultipartUpload>");
    return complete(upload, parts, error);
}

bool vercd_s3_upload(VercdS3Client *client, const char *key, uint64_t size, VercdStoreSource source,
                     void *data, GError **error)
{
    Upload upload = {client, key, size, source, data, vercd_random_hex()};
    if (size <= PART_SIZE)
        return put_range(&upload, (VercdRange){0, size}, NULL, NULL, error);

    g_autofree char *mark = g_strconcat(MARK_HEADER ": ", upload.mark.text, NULL);
    g_auto(VercdS3Call) start = {.method = "POST",
                                 .key = key,
                                 .query = "uploads=",
                                 .headers = {mark},
                                 .result = "InitiateMultipartUploadResult"};
    if (!vercd_s3_send(client, &start, error))
        return false;
    const char *id = vercd_xml_text(start.document, "UploadId");
    if (*id == '\0')
        return vercd_fail(error, VERCD_ERROR_FAILED, "S3 started an upload and gave it no id");
    g_autoptr(GString) query = g_string_new("uploadId=");
    vercd_http_escape(query, id, NULL);
    upload.query = query->str;
    if (put_parts(&upload, error))
        return true;

    /* Parts are billed until their upload is aborted. */
    g_auto(VercdS3Call) abandon = {.method = "DELETE", .key = key, .query = query->str};
    vercd_s3_send_cleanup(client, &abandon);
    return false;
}
