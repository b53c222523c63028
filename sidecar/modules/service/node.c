/* The service's daemon on a node. */
#include "sidecar/modules/service/directory.h"
#include "sidecar/modules/service/service.h"
#include "sidecar/overlay/daemon.h"
#include "sidecar/util/loop.h"

enum {
    REJOIN_SECONDS = 1
};

static json_t *escaped(const json_t *config, const char *key)
{
    g_autofree char *text = g_strescape(json_text(config, key), NULL);
    return *text ? json_string(text) : NULL;
}

/* {module name: its configuration}, for the nodes. */
static json_t *list_module_settings(const json_t *config)
{
    json_t *sensors = json_pack(
        "{s:O*, s:O*, s:o*, s:o*, s:o*}", "choice", json_object_get(config, "sensors"), "interval",
        json_object_get(config, "sensor-interval"), "root", escaped(config, "sensor-root"), "log",
        escaped(config, "kernel-log"), "signatures", escaped(config, "signatures"));
    json_t *diagnosis = json_pack("{s:o*, s:o*}", "rules", escaped(config, "rules"), "root",
                                  escaped(config, "root"));
    return json_pack("{s:o, s:o, s:{}}", "sensors", sensors, "diagnosis", diagnosis, "guests");
}

char *service_root_contact(const json_t *config, const char *host, struct problem *problem)
{
    struct sockaddr_in endpoint;
    char text[ENDPOINT_TEXT_SIZE];
    if (endpoint_resolve(host, &endpoint, problem) < 0)
        return NULL;
    endpoint.sin_port = htons((uint16_t)json_whole(config, "port"));
    return g_strdup(endpoint_format(&endpoint, text));
}

static json_t *make_boot(const struct service *service, struct problem *problem)
{
    const json_t *config = service->config;
    const char *standby = json_text(config, "standby");
    g_autofree char *root = service_root_contact(config, json_text(config, "root"), problem);
    g_autofree char *twin = *standby ? service_root_contact(config, standby, problem) : NULL;
    g_autofree char *directory = service_directory(json_text(config, "directory"));
    if (!root || (*standby && !twin))
        return NULL;
    return json_pack("{s:i, s:b, s:s, s:s, s:s, s:s, s:s, s:f, s:[i, s], s:o*, s:o}", "format",
                     BOOT_FORMAT, "standing", true, "name", service->host, "host", service->host,
                     "secret", json_text(config, "secret"), "directory", directory, "service_net",
                     json_text(config, "service-net"), "node_timeout",
                     json_number(config, "node-timeout"), "root", 1, root, "twin",
                     twin ? json_pack("[i, s]", 1, twin) : NULL, "config",
                     list_module_settings(config));
}

static void leave_loop(void *base)
{
    event_base_loopbreak(base);
}

/* A node that was given up drops all that it knew, and joins again as a new daemon. */
int service_run_node(struct service *service, struct problem *problem)
{
    json_auto_t *boot = make_boot(service, problem);
    struct daemon_setup setup = {
        .base = service->base,
        .modules = daemon_modules,
        .on_end = leave_loop,
        .argument = service->base,
    };
    while (boot && !service->stopping) {
        json_object_set_new(boot, "incarnation", json_integer(g_get_real_time()));
        struct daemon *daemon = daemon_start(&setup, boot, problem);
        if (!daemon)
            return -1;
        service_started();
        event_base_dispatch(service->base);
        daemon_free(daemon);
        if (service->stopping)
            break;
        service_log("%s was given up by the root, and joins again", service->host);
        event_base_loopexit(service->base, &(struct timeval){.tv_sec = REJOIN_SECONDS});
        event_base_dispatch(service->base);
    }
    return boot ? 0 : -1;
}
