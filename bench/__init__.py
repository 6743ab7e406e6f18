"""The benchmark: vercd beside the local disk, curl, rclone mount, s3fs and DVC."""
