/* store/s3_upload.h: writes an S3 object of any size, a part at a time. Private to store/. */
#pragma once
#include "store/s3_client.h"

/* As the upload operation of a store, but key is from the top of the bucket. */
bool vercd_s3_upload(VercdS3Client *client, const char *key, uint64_t size, VercdStoreSource source,
                     void *data, GError **error);
