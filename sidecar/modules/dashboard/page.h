/* The page, as one HTML file that loads nothing. */
#ifndef SIDECAR_MODULES_DASHBOARD_PAGE_H
#define SIDECAR_MODULES_DASHBOARD_PAGE_H

#include <jansson.h>

/* For g_free(). A report holds its snapshot; with NULL, the page asks its server for one. */
char *page_format(const json_t *snapshot);

#endif
