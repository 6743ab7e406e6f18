#include "cli/systemd.h"

#include "base/io.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

void systemd_tell_ready(void)
{
    const char *path = g_getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {AF_UNIX};
    if (path == NULL || g_strlcpy(address.sun_path, path, sizeof address.sun_path) == 0)
        return;
    vercd_autofd int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    (void)sendto(fd, "READY=1", strlen("READY=1"), 0, (struct sockaddr *)&address, sizeof address);
}
